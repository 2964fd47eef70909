"""Dual numbers give the derivatives that central differences do."""

import math

import numba
import numpy as np
import pytest

from revealed.core.duals import DUAL, WIDTH, viewed


def in_place(x):
    y = x.copy()
    y *= 0.9
    y += x[0] * (1 - x)
    y[:1] = 0
    total = 0
    for each in y:
        total += each
    return total


def differentiated(function, x):
    compiled = numba.njit(no_rewrites=True, error_model="numpy")(function)

    @numba.njit
    def run(seeds):
        result = np.empty(1, DUAL)
        result[0] = compiled(viewed(seeds, DUAL))
        return result.view(np.float64)

    return run(np.c_[x, np.eye(len(x), WIDTH)].ravel())[: 1 + len(x)]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: float(x[0] / x[1] - x[2] ** x[0] + 2 ** x[1] + (-x[0]) ** 2) * x[2],
        lambda x: (
            max(x[0], 0.1) + min(x[1], x[2]) + math.exp(-x[0]) * (x[1] > 0) + abs(x[0] - x[2]) * int(x[2])
        ),
        lambda x: (
            math.log(x[0]) * math.log1p(x[1]) + math.sqrt(x[2]) * math.tanh(x[0]) + (x[1] if x[0] else 0)
        ),
        lambda x: (
            max(x) + x.min() + sum(x) + x[np.argmax(x)] + (np.exp(x) * 2 + x)[1] + (x[0] * np.ones(2))[1]
        ),
        lambda x: (x[:, None] * x)[2, 1],
        in_place,
    ],
)
def test_derivatives_are_those_of_differences(function):
    x = np.array([0.3, 0.7, 1.2])
    slopes = [(function(x + step) - function(x - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert differentiated(function, x) == pytest.approx([function(x), *slopes], abs=1e-6)


def test_a_steep_function_of_a_constant_leaves_the_other_derivatives_alone():
    found = differentiated(lambda x: x[0] + math.sqrt(0 * x[1]) + (0 * x[1]) ** x[0], np.array([0.3, 0.7]))
    assert list(found) == [0.3, 1, 0]


def test_a_dual_is_never_cut_down_to_a_float():
    def stored(x):
        plain = np.zeros(1)
        plain[0] = x[0]
        return plain[0]

    with pytest.raises(numba.TypingError):
        differentiated(stored, np.ones(1))
