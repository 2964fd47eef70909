"""Making Ctrl-C end a command quietly, wherever it lands."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
    try:
        with on_stop(interrupt):
            yield
    except Exception:  # such as Numba's SystemError, or DuckDB's own error
        if not asked.is_set():
            raise
        sys.exit(130)
    finally:
        sys.unraisablehook = usual_hook


@contextmanager
def on_stop(handler: Any) -> Iterator[None]:
    """Give Ctrl-C and requests to stop to this signal ``handler``, inside the block."""
    with ExitStack() as undo:
        for number in (signal.SIGINT, signal.SIGTERM):
            undo.callback(signal.signal, number, signal.signal(number, handler))
        yield
