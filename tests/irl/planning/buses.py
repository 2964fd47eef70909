"""Rust's (1987) estimator for the buses, written densely, with derivatives by complex steps."""

import numpy as np

BINS, DISCOUNT = 90, 0.9999


def rust_s_estimator(months, *, jointly):
    """Return the mileage and replacement coefficients, and their outer-product standard errors.

    The chances that mileage rises by 0, 1 or 2 bins are held at their observed shares, or estimated ``jointly``
    with the coefficients, as in his Table IX.
    """
    state, replaced = months["state"].to_numpy(), (months["action"] == "replace").to_numpy()
    before = months.groupby("person")[["state", "action"]].shift()
    # His count of rises takes a new engine to start one bin below the first.
    rise = (state - before["state"].fillna(0).mask(before["action"] == "replace", -1)).to_numpy(int)
    bins, free = np.arange(BINS), 4 if jointly else 2

    def log_chances(x):
        chances = np.append(x[2:], 1 - x[2:].sum())
        keep = sum(
            chance * np.eye(BINS)[np.minimum(bins + up, BINS - 1)] for up, chance in enumerate(chances)
        )
        gap, values = DISCOUNT * (keep - keep[0]), np.zeros(BINS)
        for _ in range(12):  # Newton's method, on values relative to that of replacing
            odds = np.exp(x[0] * bins / 1000 - x[1] + gap @ values)
            kept = odds / (1 + odds)
            values = values + np.linalg.solve(np.eye(BINS) - kept[:, None] * gap, np.log(1 + odds) - values)
        return np.log(np.where(replaced, 1 - kept[state], kept[state]) * chances[rise])

    def scores(x):
        return np.array([log_chances(x + 1e-20j * step).imag * 1e20 for step in np.eye(4)[:free]])

    x = np.append([-2.3, -10.0], np.bincount(rise)[:2] / len(rise))
    hessian = [(scores(x + 1e-6 * step) - scores(x)).sum(axis=1) / 1e-6 for step in np.eye(4)[:free]]
    for _ in range(8):
        x[:free] -= np.linalg.solve(hessian, scores(x).sum(axis=1))
    return x[:2], np.sqrt(np.diag(np.linalg.inv(scores(x) @ scores(x).T)))[:2]
