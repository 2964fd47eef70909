import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

# The workers fill the cores, so idle threads of BLAS and torch would only spin. This must precede their import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """The folder of public data sets, which is no part of the repository (docs/results/README.md, "Data")."""
    named = os.environ.get("REVEALED_DATA")
    folder = Path(named).expanduser().absolute() if named else Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if named else pytest.skip)(f"no data at {folder}: set REVEALED_DATA to their folder")
    return folder


@pytest.fixture
def short_chains(rough_fits, monkeypatch):
    monkeypatch.setattr("revealed.irl.inference.tuning.MOST_DRAWS", 64)


@pytest.fixture
def rough_fits(monkeypatch):
    """Shorten the warm-up as ``brief`` does, estimate each model's evidence once, and simulate few copies of a log."""
    from revealed.irl.inference import tuning

    monkeypatch.setattr(tuning, "WARM_UP", tuning.BRIEF_WARM_UP)
    monkeypatch.setattr(tuning, "REPEAT_BUDGET", 0)
    monkeypatch.setattr(tuning, "PRIOR_REPEATS", 1)
    monkeypatch.setattr("revealed.experiments.belief.behaviour.COPIES", 6)


@pytest.fixture
def least_effort(rough_fits, monkeypatch):
    """Also sample, train and simulate only a little, for a test that something runs."""
    from tests.agents.control.budgets import PLAYING, TRAINING, limited

    monkeypatch.setattr("revealed.irl.inference.tuning.MOST_DRAWS", 16)
    with limited(TRAINING | PLAYING):
        yield


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in ``tmp_path``, and give its exit code and what it printed."""
    from revealed.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["revealed", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    return run
