import tracemalloc

from treemem_events.codec import encode
from treemem_schemas.events import Observed
from treemem_schemas.limits import Limits
from treemem_schemas.writes import make_event


def test_encoded_events_take_little_more_memory_than_their_length():
    events = [make_event(Observed, "default", {"space": "alice", "text": f"turn {n}"}) for n in range(500)]
    encode(events[0], Limits())

    tracemalloc.start()
    try:
        messages = [encode(event, Limits()) for event in events]
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert held < 4 * sum(len(message.value) for message in messages)
