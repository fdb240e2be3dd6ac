"""Lets a long-running command shut down cleanly when it gets a signal."""

import signal
import threading


def stop_event() -> threading.Event:
    """Returns an event that is set when this process gets SIGINT, SIGTERM or SIGHUP."""
    stop = threading.Event()

    def handle_signal(*_: object) -> None:
        # Another thread sets the event, because the interrupted code may be holding the event's lock.
        threading.Thread(target=stop.set).start()

    signal.signal(signal.SIGINT, handle_signal)
    signal.signal(signal.SIGTERM, handle_signal)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # under nohup, SIGHUP stays ignored
        signal.signal(signal.SIGHUP, handle_signal)
    return stop
