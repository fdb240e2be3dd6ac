"""An agent of release 0.1.0 that writes straight to Kafka, and prints which writes were acknowledged."""

import itertools
import time

from treemem import Memory, Unavailable

SPACES = 8

if __name__ == "__main__":
    with Memory("old", agent="old-agent", timeout=8) as client:
        for number in itertools.count():
            try:
                client.space(f"old-{number % SPACES}").stage("t", "working", idempotency_key=str(number))
                print(f"acknowledged {number}", flush=True)
            except Unavailable as error:
                print(error, flush=True)
            time.sleep(0.2)
