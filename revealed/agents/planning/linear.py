"""Policy evaluation: solving (I − T) x = b, or its transpose, where T = γ P under a policy.

The matrix is an M-matrix, so its LU factors need no pivoting, and their sparsity pattern is the same for every
policy. Where the complete factors are cheap they solve the system outright, whatever the discount. Elsewhere
they are cut to the matrix's own pattern, ILU(0), and precondition BiCGSTAB (Saad, *Iterative Methods for Sparse
Linear Systems*, sections 7.4 and 10.3). Time and memory then grow in step with the number of moves.

Vectors are indexed [state or end], and may have lanes.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from revealed.agents.planning.lanes import (
    Sparse,
    any_negative,
    axpy,
    compiled_form,
    dot,
    full,
    get,
    multiply,
    put,
    zeros,
)
from revealed.core.compiled import spliced, vector_kernel
from revealed.envs.planning.mdp import FiniteMDP

ITERATIVE_COST = 60
"""About how many multiplications an iterative solve takes, for each entry of the matrix."""
_TRIFLING = 2e8
"""Multiplications that take a fraction of a second, and so are always worth trying."""
_HUB_DEGREE = 64
"""States with more successors go last, where incomplete factoring does not read their rows again and again."""
_MOST_ITERATIONS = 5_000
ROUNDING = 1e-14
"""A residual this small beside the solution is rounding error."""


class Pattern(NamedTuple):
    """The entries that the factors keep, as a CSR matrix. A row's columns come in their order of elimination."""

    order: Any
    """The states, in that order."""
    offsets: Any
    columns: Any
    diagonal: Any
    """Each state's diagonal entry."""
    spread: Sparse
    """How much of each choice's weight goes to each entry, indexed [choice, entry]."""
    complete: bool
    """Whether the factors leave nothing out."""
    work: float
    """If so, the multiplications that finding them takes."""
    shadow: Any
    """If not, BiCGSTAB's shadow residual. It is dense, since a sparse one can break the method down."""


def make_pattern(task: FiniteMDP, solves: int = 1) -> Pattern:
    """Choose complete factors, in minimum-degree order, if they cost less than so many iterative ``solves``."""
    going, identity = task.move_next < task.end, sparse.eye_array(task.end + 1)
    source, target = task.move_state, np.where(going, task.move_next, task.move_state)
    links = sparse.csr_array((np.ones(len(source)), (source, target)), identity.shape) + identity
    order = np.argsort(np.diff(links.indptr) > _HUB_DEGREE, kind="stable")
    budget, work = ITERATIVE_COST * links.nnz * solves, np.inf
    if not task.horizon and _may_factor(links, budget + _TRIFLING):
        dominant = sparse.csc_array(sparse.diags_array(2 * links.sum(axis=1)) - links)
        symbolic = splu(dominant, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        work = (np.diff(symbolic.L.indptr) - 1.0) @ np.diff(symbolic.U.tocsr().indptr)
    if complete := bool(work < budget):
        order = np.argsort(symbolic.perm_c)
        kept = sparse.csr_array(abs(symbolic.L) + abs(symbolic.U))[symbolic.perm_c]
    else:
        kept = links[:, order]
    kept.sort_indices()
    kept.data, place, order = np.arange(kept.nnz), np.argsort(order), order.astype(np.uint32)
    diagonal = kept[np.arange(len(place)), place].astype(np.uint32)
    spread = sparse.csr_array(
        (task.move_probability * going, kept[source, place[target]], task.move_offsets),
        (task.choices, kept.nnz),
    )
    offsets, shadow = kept.indptr.astype(np.uint32), np.arange(len(place)) * 0.618034 % 1 - 0.4
    return Pattern(
        order, offsets, order[kept.indices], diagonal, compiled_form(spread), complete, float(work), shadow
    )


def _may_factor(links: Any, budget: float) -> bool:
    """Guess whether factoring takes fewer multiplications than ``budget``. SuperLU could not be stopped part way.

    Elimination leaves a dense core that is about as large as a separator of the graph. The bandwidth bounds that, as
    on chains and roads, and so does the number of cycles, as on trees. Ordering a hub takes its degree squared.
    """
    graph = sparse.csr_matrix(links + links.T)
    if np.square(np.diff(graph.indptr), dtype=float).sum() > budget:
        return False
    place, edges = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True)), graph.tocoo()
    cycles = (graph.nnz - 3 * len(place)) / 2
    return bool(min(float(np.max(place[edges.row] - place[edges.col])), cycles) ** 3 / 4 < budget)


@spliced
def factorise(pattern: Pattern, discount: Any, policy: Any) -> tuple[Sparse, Any]:
    """Return T, and the factors of I − T: L below the diagonal, U above it, and the inverse of U's on it.

    Complete factors need no T, and overwrite it.
    """
    order, offsets, columns, diagonal, spread, complete = pattern[:6]
    entries = multiply(spread, policy, transposed=True)
    factors, row = entries if complete else zeros(len(entries), policy), zeros(len(order), policy)
    for state in order:
        for entry in range(offsets[state], offsets[state + 1]):
            put(entries, entry, discount * get(entries, entry))
            put(row, columns[entry], 0 - get(entries, entry))
        for entry in range(offsets[state], diagonal[state]):
            pivot = columns[entry]
            multiplier = get(row, pivot) * get(factors, diagonal[pivot])
            for above in range(np.uint32(diagonal[pivot] + 1), offsets[pivot + 1]):
                put(row, columns[above], get(row, columns[above]) - multiplier * get(factors, above))
            put(factors, entry, multiplier)
        for entry in range(diagonal[state], offsets[state + 1]):
            put(factors, entry, get(row, columns[entry]))
        put(factors, diagonal[state], 1 / (1 + get(row, state)))
    return Sparse(offsets, columns, entries, len(order)), factors


@vector_kernel
def substitute(pattern: Pattern, factors: Any, b: Any, transposed: bool) -> Any:
    """Return the solution by the ``factors`` alone, through forward and back substitution."""
    order, offsets, columns, diagonal = pattern[:4]
    x = b.copy()
    for backwards in (False, True):
        upper = backwards != transposed
        for place in range(len(order)):
            state = order[len(order) - 1 - place if backwards else place]
            own, value = diagonal[state], get(x, state)
            low, high = (np.uint32(own + 1), offsets[state + 1]) if upper else (offsets[state], own)
            if not transposed:
                for entry in range(low, high):
                    value -= get(factors, entry) * get(x, columns[entry])
            if upper:
                value *= get(factors, own)
            put(x, state, value)
            if transposed:
                for entry in range(low, high):
                    put(x, columns[entry], get(x, columns[entry]) - get(factors, entry) * value)
    return x


@vector_kernel
def solve(pattern: Pattern, discount: Any, policy: Any, b: Any, tolerance: float, transposed: bool) -> Any:
    """Return x, with a residual of at most ``tolerance`` times the size of ``b``; or NaN if none is found.

    BiCGSTAB has van der Vorst's symbols. Its ``v`` and ``t`` are held with the opposite sign, as (T − I) y.
    """
    matrix, factors = factorise(pattern, discount, policy)
    x = substitute(pattern, factors, b, transposed)
    if pattern.complete:
        return x
    r = axpy(1.0, b, axpy(-1.0, x, multiply(matrix, x, transposed)))
    p, enough, scale = zeros(len(b), b), tolerance * tolerance * dot(b, b), full(0.0, b)
    for _ in range(_MOST_ITERATIONS):
        if not any_negative(enough + ROUNDING * ROUNDING * dot(x, x) - dot(r, r), b):
            return x
        rho = dot(pattern.shadow, r)
        axpy(1.0, r, axpy(rho * scale - 1, p, p))
        y = substitute(pattern, factors, p, transposed)
        v = axpy(-1.0, y, multiply(matrix, y, transposed))
        alpha = rho / (1e-150 - dot(pattern.shadow, v))  # a lane that is solved already must not get 0 / 0
        axpy(alpha, y, x)
        y = substitute(pattern, factors, axpy(alpha, v, r), transposed)
        t = axpy(-1.0, y, multiply(matrix, y, transposed))
        omega = dot(t, r) / (-1e-300 - dot(t, t))
        axpy(omega, y, x)
        axpy(omega, t, r)
        axpy(omega, v, p)
        scale = alpha / (rho * omega + 1e-300)  # β, but for the next ρ
    return axpy(np.nan, x, x)
