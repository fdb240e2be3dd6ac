import time

PATIENCE_SECONDS = 90


def until(condition):
    """Returns the first true result. The limit is there to end a hang, not to judge speed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "what the test waited for never happened"
        time.sleep(0.05)
    return result
