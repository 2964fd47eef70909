import ast
import re
from pathlib import Path

import numba
import numpy as np
from scipy.special import expit

import revealed
from revealed.core.elementary import softplus
from revealed.core.simd import any_below, store, vectors


def powers_in_kernels(source):
    for function in ast.walk(ast.parse(source)):
        decorators = " ".join(map(ast.unparse, getattr(function, "decorator_list", [])))
        if re.search("njit|inlined|kernel", decorators):
            yield from (node for node in ast.walk(function) if isinstance(getattr(node, "op", 0), ast.Pow))


def test_no_kernel_rounds_by_what_was_compiled_before_it():
    """numba compiles ``**`` once, with the fastmath flags of whoever asks first. Use ``np.square``."""
    assert len(list(powers_in_kernels("@numba.njit\ndef f(x): return x**2 + 1"))) == 1
    for path in Path(revealed.__file__).parent.rglob("*.py"):
        assert not [node.lineno for node in powers_in_kernels(path.read_text(encoding="utf-8"))], path


def test_vectors_do_the_arithmetic_of_arrays():
    load, full = vectors(4)

    @numba.njit
    def work(rows):
        one, other = load(rows, 0, 1), load(rows, 1, 0)
        total = full(2.0)
        total += (1 - one) * other / 3
        store(rows, 2, 1, total - 1 / one)
        return any_below(one, 1.5), any_below(one, 2.5)

    rows = np.array([[1.0, 5, 2, 4, 3], [6, 7, 8, 9, 0], [0, 0, 0, 0, 0]])
    one, other = rows[0, 1:], rows[1, :4]
    assert work(rows) == (False, True)
    np.testing.assert_allclose(rows[2], [0, *(2 + (1 - one) * other / 3 - 1 / one)])


def test_softplus_keeps_its_digits_in_both_tails():
    for x in -250.0, -40.0, -17.0, -1.0, 0.0, 3.0, 40.0, 600.0:
        np.testing.assert_allclose(softplus(x), [np.logaddexp(0, x), expit(x)], rtol=1e-11)
