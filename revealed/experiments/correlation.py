"""How well estimates follow the truth from person to person."""

import numpy as np

from revealed.core.arrays import FloatArray


def column_correlations(truth: FloatArray, estimate: FloatArray) -> FloatArray:
    """Return Pearson's correlation across rows, for each column. A constant estimate scores 0."""
    if len(truth) < 2:
        return np.full(truth.shape[1], np.nan)
    true, estimated = truth - truth.mean(axis=0), estimate - estimate.mean(axis=0)
    scale = np.linalg.norm(true, axis=0) * np.linalg.norm(estimated, axis=0)
    return np.where(
        np.ptp(estimate, axis=0) > 1e-12, (true * estimated).sum(axis=0) / scale.clip(1e-300), 0.0
    )
