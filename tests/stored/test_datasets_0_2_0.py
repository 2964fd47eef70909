"""The Minari datasets that release 0.2.0 wrote give their cohorts, as that release wrote them to files."""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest

import revealed
from revealed.exchange.truth import UnrecordedAgent


@pytest.mark.parametrize("name", ["satiation", "browsing", "tables", "reversal", "tiger"])
def test_a_dataset_gives_its_log_and_its_truth(name, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("datasets-0.2.0.zip"), tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    cohort = revealed.from_minari(f"{name}-v0")
    saved = list((tmp_path / name).iterdir())
    assert len(saved) >= 2
    for path in saved:
        found = pd.read_csv(io.StringIO(cohort.files()[path.name].to_csv(index=False)))
        wanted = pd.read_csv(path)
        pd.testing.assert_frame_equal(found[wanted.columns], wanted)
    assert not isinstance(getattr(cohort, "shopper", None) or cohort.agent, UnrecordedAgent)
