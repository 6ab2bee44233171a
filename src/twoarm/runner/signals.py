"""Ctrl-C, SIGTERM and a closed terminal."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Only the main thread can take signals. Under `nohup`, SIGHUP stays ignored."""
    numbers = [signal.SIGINT, signal.SIGTERM] + [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) != signal.SIG_IGN)
    in_main = threading.current_thread() is threading.main_thread()
    before = {each: signal.signal(each, lambda number, _: handle(number)) for each in numbers if in_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def as_interrupt(_number: int) -> None:
    raise KeyboardInterrupt
