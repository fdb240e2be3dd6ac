"""Turns the signals that mean "stop" into an event."""

import signal
import threading


def stop_event() -> threading.Event:
    stop = threading.Event()

    def ask(*_: object) -> None:
        # On a thread, since the handler may have interrupted the holder of the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup is honoured
            signal.signal(number, ask)
    return stop
