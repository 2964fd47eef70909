"""A command loads only what it uses, and says when it compiles."""

import subprocess
import sys

import pytest

from revealed.cli.terminal import compilation_notice

_LOADED = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from revealed.cli.main import main
main()
"""


@pytest.mark.parametrize("line", ["--help", "fit shopping --help", "validate belief --help"])
def test_help_loads_no_heavy_library(line):
    run = subprocess.run([sys.executable, "-c", _LOADED, *line.split()], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Usage" in run.stdout
    assert {"numba", "pandas", "scipy", "matplotlib", "duckdb", "torch"}.isdisjoint(run.stderr.split())


def test_compiling_is_announced_once_and_loading_from_the_cache_is_not(tmp_path, capsys):
    import numba

    source = tmp_path / "kernels.py"
    source.write_text("def double(x):\n    return 2 * x\n")
    names = {"__name__": "builtins"}
    exec(compile(source.read_text(), str(source), "exec"), names)
    for notices in (1, 0):
        double = numba.njit(cache=True)(names["double"])
        with compilation_notice():
            assert (double(1), double(1.5)) == (2, 3.0)
        assert capsys.readouterr().err.count("Compiling") == notices
