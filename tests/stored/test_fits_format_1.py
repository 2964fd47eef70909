"""The first fits that were saved still open, and predict as they did."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import revealed

FITS = "shopping-bayes shopping-maxent shopping-browsing shopping-grid belief-bayes belief-latent planning-shared"


@pytest.mark.parametrize("name", FITS.split())
def test_a_saved_fit_predicts_as_it_did(name, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("fits-format-1.zip"), tmp_path)
    fit, predict = revealed.load_fit(tmp_path / name), getattr(revealed, f"predict_{name.partition('-')[0]}")
    saved = pd.read_csv(tmp_path / name / "predictions.csv").select_dtypes(float)
    gaps = (predict(fit, tmp_path / name / "test.csv").table[saved.columns] - saved).abs()
    assert gaps.to_numpy().mean() < 0.02  # other importance draws would differ by about half of this
    assert fit.files()
    if fit.effects is not None:
        assert revealed.plot_effects(fit).axes
