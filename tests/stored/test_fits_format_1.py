"""Every kind of fit that release 0.2.0 saved still opens, and predicts as it did."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import revealed
from tests.stored.make_fits import OWN_CODE, predictions

with zipfile.ZipFile(SAVED := Path(__file__).with_name("fits-format-1.zip")) as archive:
    FITS = sorted({name.partition("/")[0] for name in archive.namelist()})


@pytest.mark.parametrize("name", FITS)
def test_a_saved_fit_predicts_as_it_did(name, tmp_path):
    with zipfile.ZipFile(SAVED) as archive:
        archive.extractall(tmp_path, [each for each in archive.namelist() if each.startswith(f"{name}/")])
    fit = revealed.load_fit(tmp_path / name, **OWN_CODE.get(name, {}))
    saved = pd.read_csv(tmp_path / name / "predictions.csv").select_dtypes(float)
    found = predictions(name, fit, tmp_path / name / "test.csv")[saved.columns]
    assert saved.size
    # On another processor, rounding can change an importance draw's component, which is 1 draw in 256.
    np.testing.assert_allclose(found, saved, atol=0.02)
    assert np.abs(found - saved).to_numpy().mean() < 0.002
    assert fit.summary()
    assert fit.files() or name == "model-own"
    if fit.effects is not None:
        assert revealed.plot_effects(fit).axes
