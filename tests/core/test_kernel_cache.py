"""Cached machine code follows every file that went into it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

import revealed
from revealed.core.compiled import kernel

FILES = {
    "settings.py": "FACTOR = 2\nOFFSET = 100",
    "inner.py": """
from revealed.core.compiled import inlined
from revealed.core.settings import FACTOR

@inlined
def scaled(x):
    return FACTOR * x + 1
""",
    "outer.py": """
from revealed.core import settings
from revealed.core.compiled import kernel
from revealed.core.inner import scaled

@kernel
def result(x):
    return scaled(x) + settings.OFFSET
""",
}
PROGRAM = "from revealed.core.outer import result; print(result(10), sum(result.stats.cache_hits.values()))"


def test_a_change_in_another_file_compiles_a_kernel_again_and_nothing_else_does(tmp_path):
    core = tmp_path / "revealed/core"
    core.mkdir(parents=True)
    (tmp_path / "revealed/__init__.py").touch()
    for name in ("compiled.py", "kernel_cache.py"):
        shutil.copy(Path(revealed.__file__).parent / "core" / name, core)
    for name, text in FILES.items():
        (core / name).write_text(text)

    def after(name, old, new):
        (core / name).write_text((core / name).read_text().replace(old, new))
        environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        printed = subprocess.check_output(
            [sys.executable, "-B", "-c", PROGRAM], cwd=tmp_path, env=environment
        )
        return tuple(map(int, printed.split()))

    assert after("inner.py", "", "") == (121, 0)
    assert after("settings.py", "FACTOR", "UNUSED = 1\nFACTOR") == (121, 1)
    assert after("inner.py", "+ 1", "+ 2") == (122, 0)
    assert after("settings.py", "FACTOR = 2", "FACTOR = 3") == (132, 0)
    assert after("settings.py", "100", "200") == (232, 0)
    assert len(list(tmp_path.glob("cache/**/*.nbc"))) == 1


@pytest.mark.parametrize("step", ["_save_index", "_save_data", "_load_index"])
def test_a_cache_that_fails_does_not_stop_the_work(monkeypatch, tmp_path, step):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(IndexDataCacheFile, step, fail)

    @kernel
    def first(values):
        return values[0]

    assert first(np.array([3, 4])) == 3
