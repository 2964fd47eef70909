import ctypes
import signal
import threading

import pytest

from revealed.cli.interrupts import interruptible


def test_ctrl_c_inside_a_callback_of_compiled_code_is_not_lost():
    def compile_and_go_on():
        ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
        for _ in range(1000):
            threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt), interruptible():
        compile_and_go_on()


def test_ctrl_c_that_a_kernel_disguises_ends_quietly_and_other_errors_show():
    def kernel():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt as error:
            raise SystemError from error

    with pytest.raises(SystemExit, match="130"), interruptible():
        kernel()
    with pytest.raises(SystemError), interruptible():
        raise SystemError
