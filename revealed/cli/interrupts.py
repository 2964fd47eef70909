"""Making Ctrl-C end a command quietly, wherever it lands."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn


@contextmanager
def interruptible() -> Iterator[None]:
    """Exit with code 130 after Ctrl-C or a request to stop, even if compiled code drops or disguises the exception."""
    asked, usual_hook = threading.Event(), sys.unraisablehook

    def interrupt(*_: object) -> NoReturn:
        asked.set()
        raise KeyboardInterrupt

    def on_unraisable(event: Any) -> None:
        # Raised in a callback of LLVM's or in a finaliser, it would be lost. So it is raised again outside.
        if event.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, _thread.interrupt_main).start()
        elif not asked.is_set():
            usual_hook(event)

    sys.unraisablehook = on_unraisable
    usual = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except Exception:  # such as Numba's SystemError, or DuckDB's own error
        if not asked.is_set():
            raise
        sys.exit(130)
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in usual.items():
            signal.signal(number, handler)
