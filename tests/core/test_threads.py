import threading

import numba
import numpy as np
import pytest

from revealed.core.threads import in_threads


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)


def test_workers_treat_floating_point_errors_as_their_caller_does():
    with np.errstate(divide="ignore"):
        assert list(in_threads(np.log, [0.0, 1.0])) == [-np.inf, 0]
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        list(in_threads(np.log, [0.0, 1.0]))


def test_work_within_work_stays_on_its_thread():
    def threads(_):
        return {threading.get_ident(), *in_threads(lambda _: threading.get_ident(), range(3))}

    for used in in_threads(threads, range(2)):
        assert len(used - {threading.get_ident()}) == 1
