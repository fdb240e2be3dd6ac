"""The parts of `with_memory`.

`clients` intercepts an SDK's requests, and `apis` knows the shape of each chat API. `conversation` reads and
writes treemem, on the threads of `background`. `streams` and `replies` follow a reply that is streamed.
Neither SDK is imported.
"""
