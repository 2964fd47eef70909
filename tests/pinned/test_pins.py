"""Every command still writes the numbers that it did, within their Monte Carlo error."""

import contextlib

import numpy as np
import pytest

from tests.pinned.make import EXACT, PINS, SAMPLED, differences, distance, run

INPUTS = ("clicks", "browsed", "trials", "paths")
FLOOR_ERRORS = {
    "l1_floor": 0.0031,
    "correlation_floor": 0.0069,
    "rank_agreement_floor": 0.021,
    "regret_floor": 0.008,
}
"""The Bayes floor is the one sampled part of the exact commands, and these are its Monte Carlo errors."""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with contextlib.chdir(path := tmp_path_factory.mktemp("pinned")):
        for name in INPUTS:
            run(name)
    return path


@pytest.mark.parametrize("name", EXACT | SAMPLED)
def test_a_command_writes_its_pinned_numbers(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    found = run(name)
    with np.load(PINS) as stored:
        pins = {key: stored[key] for key in stored if key.startswith(f"{name}/")}
    assert pins
    for key, (error, *values) in pins.items():
        pinned, error = np.array(values, dtype=float), FLOOR_ERRORS.get(key.rpartition("/")[2], error)
        size = np.abs(pinned[np.isfinite(pinned)]).max(initial=0)
        # The error is that of a difference between two runs. For a lone number it has only five degrees of freedom.
        errors = 3 + 8 / np.sqrt(len(pinned))
        gap = distance(found[key], pinned)
        # One person with a second mode can move far, so a sampled column is judged by its upper quartile.
        if error and np.isfinite(gap):
            gap = np.quantile(differences(found[key], pinned), 0.75, method="lower")
        assert gap <= errors * error + 1e-3 * size + 1e-9, key
