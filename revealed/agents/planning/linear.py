"""Policy evaluation: solving (I − γ P) x = b, or its transpose, where P is a policy's matrix of transitions.

The matrix is an M-matrix, so its LU factors need no pivoting, and their sparsity pattern is the same for every
policy. Where the complete factors are cheap they solve the system outright, whatever the discount. Elsewhere
they are cut to the matrix's own pattern, ILU(0), and precondition BiCGSTAB (Saad, *Iterative Methods for Sparse
Linear Systems*, sections 7.4 and 10.3). Time and memory then grow in step with the number of moves.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from revealed.agents.planning.elimination import ITERATIVE_COST, link_matrix, lu_factors, worth_factoring
from revealed.core.compiled import vector_kernel
from revealed.envs.planning.mdp import FiniteMDP

_HUB_DEGREE = 64
"""States with more successors go last, where incomplete factoring does not read their rows again and again."""
_MOST_ITERATIONS = 5_000
ROUNDING = 1e-14
"""A residual this small beside the solution is rounding error."""


class Pattern(NamedTuple):
    """The entries that the factors keep, as a CSR matrix over the states in their order of elimination."""

    position: Any
    """Each state's row."""
    offsets: Any
    columns: Any
    diagonal: Any
    """Each row's diagonal entry."""
    move_entry: Any
    """Each move's entry. Ending moves share a spare one, past the last."""
    complete: bool
    """Whether the factors leave nothing out."""


def make_pattern(task: FiniteMDP) -> Pattern:
    """Choose the order of elimination and the entries to keep. A finite horizon needs no factors."""
    size, going = task.end, task.move_next < task.end
    rows, columns = task.choice_state[task.move_choice][going], task.move_next[going]
    links, position, complete = link_matrix(task), np.arange(size), None
    kept = links + sparse.eye_array(size, dtype=np.float32, format="csr")
    if task.horizon is None:
        if complete := _complete_pattern(links):
            position, kept = complete
        elif (hubs := np.diff(links.indptr) > _HUB_DEGREE).any():
            order = np.argsort(hubs, kind="stable")
            position, kept = np.argsort(order), kept[order][:, order]
    kept.sort_indices()
    keys = np.repeat(np.arange(size), np.diff(kept.indptr)) * size + kept.indices
    move_entry = np.full(len(going), len(keys))
    move_entry[going] = np.searchsorted(keys, position[rows] * size + position[columns])
    diagonal = np.searchsorted(keys, np.arange(size) * (size + 1))
    parts: Any = [
        part.astype(np.uint32) for part in (position, kept.indptr, kept.indices, diagonal, move_entry)
    ]
    return Pattern._make([*parts, complete is not None])


def _complete_pattern(links: Any) -> tuple[Any, Any] | None:
    """Return a minimum-degree order and the pattern of the factors, unless they cost more than an iterative solve."""
    if not worth_factoring(links, 1):
        return None
    factors = lu_factors(sparse.diags_array(links.sum(axis=1) + 1.0) - links)
    lower, upper = factors.L, factors.U.tocsr()
    work = np.diff(lower.indptr).astype(float) @ np.diff(upper.indptr)
    if work > ITERATIVE_COST * (links.nnz + links.shape[0]):
        return None
    return factors.perm_c.astype(np.int64), sparse.csr_array(abs(lower) + abs(upper))


@vector_kernel
def factor(pattern: Pattern, matrix: Any) -> Any:
    """Return the LU factors of ``matrix`` in its pattern: L below the diagonal, U above, and 1 / U's on it."""
    offsets, columns, diagonal = pattern.offsets, pattern.columns, pattern.diagonal
    factors = np.empty_like(matrix)
    row_values = np.zeros(len(diagonal))
    for row in range(len(diagonal)):
        for entry in range(offsets[row], offsets[row + 1]):
            row_values[columns[entry]] = matrix[entry]
        for entry in range(offsets[row], diagonal[row]):
            pivot = columns[entry]
            multiplier = row_values[pivot] * factors[diagonal[pivot]]
            for above in range(diagonal[pivot] + np.uint32(1), offsets[pivot + 1]):
                row_values[columns[above]] -= multiplier * factors[above]
            row_values[pivot] = multiplier
        for entry in range(offsets[row], offsets[row + 1]):
            factors[entry] = row_values[columns[entry]]
        factors[diagonal[row]] = 1 / factors[diagonal[row]]
    return factors


@vector_kernel
def solve(pattern: Pattern, matrix: Any, factors: Any, b: Any, transposed: bool, tolerance: float) -> Any:
    """Return x [state or end], 0 at the end, with a residual of ``tolerance`` times b's size; NaN on failure."""
    size = len(pattern.position)
    right = np.empty(size)
    for state in range(size):
        right[pattern.position[state]] = b[state]
    x = right.copy()
    _precondition(pattern, factors, x, transposed)
    residual = np.empty(size)
    _multiply(pattern, matrix, x, residual, transposed)
    for row in range(size):
        residual[row] = right[row] - residual[row]
    target = tolerance * _norm(right)
    solved = _norm(residual) <= target + ROUNDING * _norm(x)
    solved = solved or _bicgstab(pattern, matrix, factors, x, residual, transposed, target)
    result = np.zeros(size + 1)
    for state in range(size):
        result[state] = x[pattern.position[state]] if solved else np.nan
    return result


@vector_kernel
def _bicgstab(
    pattern: Pattern, matrix: Any, factors: Any, x: Any, r: Any, transposed: bool, target: float
) -> bool:
    """Improve ``x``, whose residual is ``r``, in place (van der Vorst's symbols). Return whether it converged."""
    size = len(x)
    shadow, p, v, t, y = np.empty(size), np.zeros(size), np.zeros(size), np.empty(size), np.empty(size)
    for row in range(size):  # a dense shadow residual, since one as sparse as r can break the method down
        shadow[row] = (row * 2654435761 % 1021) / 1021 - 0.4
    rho = alpha = omega = 1.0
    for _ in range(_MOST_ITERATIONS):
        rho, previous = _dot(shadow, r), rho
        beta = rho / previous * alpha / omega
        for row in range(size):
            y[row] = p[row] = r[row] + beta * (p[row] - omega * v[row])
        _precondition(pattern, factors, y, transposed)
        _multiply(pattern, matrix, y, v, transposed)
        alpha = rho / _dot(shadow, v)
        for row in range(size):
            x[row] += alpha * y[row]
            y[row] = r[row] = r[row] - alpha * v[row]
        enough = target + ROUNDING * _norm(x)
        if not _norm(r) > enough:
            return bool(np.isfinite(enough))
        _precondition(pattern, factors, y, transposed)
        _multiply(pattern, matrix, y, t, transposed)
        omega = _dot(t, r) / _dot(t, t)
        for row in range(size):
            x[row] += omega * y[row]
            r[row] -= omega * t[row]
        if _norm(r) <= enough:
            return True
    return False


@vector_kernel
def _precondition(pattern: Pattern, factors: Any, x: Any, transposed: bool) -> None:
    """Solve with the factors, in place, by forward and back substitution."""
    offsets, columns, diagonal = pattern.offsets, pattern.columns, pattern.diagonal
    if transposed:
        for row in range(len(x)):
            x[row] = value = x[row] * factors[diagonal[row]]
            for entry in range(diagonal[row] + np.uint32(1), offsets[row + 1]):
                x[columns[entry]] -= factors[entry] * value
        for row in range(len(x) - 1, -1, -1):
            value = x[row]
            for entry in range(offsets[row], diagonal[row]):
                x[columns[entry]] -= factors[entry] * value
        return
    for row in range(len(x)):
        value = x[row]
        for entry in range(offsets[row], diagonal[row]):
            value -= factors[entry] * x[columns[entry]]
        x[row] = value
    for row in range(len(x) - 1, -1, -1):
        value = x[row]
        for entry in range(diagonal[row] + np.uint32(1), offsets[row + 1]):
            value -= factors[entry] * x[columns[entry]]
        x[row] = value * factors[diagonal[row]]


@vector_kernel
def _multiply(pattern: Pattern, matrix: Any, x: Any, product: Any, transposed: bool) -> None:
    offsets, columns = pattern.offsets, pattern.columns
    if transposed:
        product.fill(0.0)
        for row in range(len(x)):
            for entry in range(offsets[row], offsets[row + 1]):
                product[columns[entry]] += matrix[entry] * x[row]
        return
    for row in range(len(x)):
        total = 0.0
        for entry in range(offsets[row], offsets[row + 1]):
            total += matrix[entry] * x[columns[entry]]
        product[row] = total


@vector_kernel
def _dot(a: Any, b: Any) -> float:
    total = 0.0
    for row in range(len(a)):
        total += a[row] * b[row]
    return total


@vector_kernel
def _norm(x: Any) -> float:
    return float(np.sqrt(_dot(x, x)))
