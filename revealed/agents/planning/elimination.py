"""Sparse LU factors of an M-matrix, and whether they are worth finding.

On chains, trees and roads the factors are about as sparse as the matrix. On random graphs they fill in, and take
time cubic in the states. SuperLU cannot be stopped part way, so their cost is first counted here, by minimum degree
on the quotient graph (George and Liu, 1989), which gives up as soon as the cost is too high.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from revealed.core.compiled import kernel
from revealed.envs.planning.mdp import FiniteMDP

ITERATIVE_COST = 60
"""About how many multiplications an iterative solve takes, for each entry of the matrix."""
_SLACK = 3
"""The count is of links that all go both ways, in a rougher order than SuperLU's, so it is up to this much too high."""
_TRIFLING = 2e8
"""Multiplications that take a fraction of a second, and so are always worth trying."""


def link_matrix(task: FiniteMDP) -> Any:
    """Return a sparse matrix [state, state] that is positive where some move leads from one to the other."""
    going = task.move_next < task.end
    places = task.choice_state[task.move_choice][going], task.move_next[going]
    return sparse.csr_array((np.ones(going.sum(), dtype=np.float32), places), shape=(task.end,) * 2)


def worth_factoring(links: Any, solves: int) -> bool:
    """Whether factoring once may serve this many ``solves`` more cheaply than iterating does."""
    graph = sparse.csr_array(links + links.T)
    budget = _SLACK * ITERATIVE_COST * (links.nnz + links.shape[0]) * solves + _TRIFLING
    budget -= np.square(np.diff(graph.indptr), dtype=float).sum()  # what SuperLU's ordering spends on hubs
    return bool(_eliminate(graph.indptr.astype(np.uint32), graph.indices.astype(np.int32), budget, solves))


def lu_factors(matrix: Any) -> Any:
    """Return SuperLU's factors. With no pivoting nothing cancels off the diagonal, so tiny values keep their digits."""
    columns = sparse.csc_array(matrix, dtype=float)
    return splu(columns, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


@kernel
def _eliminate(offsets: Any, adjacent: Any, budget: float, solves: int) -> bool:
    """Eliminate every state of a degree up to a limit, and raise the limit. Return whether ``budget`` lasts."""
    left = size = len(offsets) - 1
    degree, seen = (
        np.zeros(size, np.int32),
        np.full(size, -1),
    )  # a degree is a lower bound until it is counted
    neighbours, roots = np.empty_like(degree), np.empty_like(degree)
    # An eliminated state leaves a clique of its neighbours, until a later one absorbs that and becomes its parent.
    parent, cliques = np.full(size, -1, np.int32), [degree[:0]] * size
    limit = visit = 0
    while left:
        if left * (limit * (limit / 4 + solves)) > budget:  # the least that so many neighbours each can cost
            return False
        limit += 1 + limit // 4
        queue, head = list(np.flatnonzero(parent < 0)), 0
        while head < len(queue) and budget >= 0:
            state, head = queue[head], head + 1
            if parent[state] >= 0 or degree[state] > limit:
                continue
            seen[state] = visit = visit + 1
            count = absorbed = 0
            for entry in range(offsets[state], offsets[state + 1]):
                root = adjacent[entry]
                while parent[root] >= 0 and parent[root] != root:
                    parent[root] = parent[parent[root]]
                    root = parent[root]
                if seen[root] == visit:
                    continue
                seen[root] = visit
                if parent[root] < 0:
                    neighbours[count], count = root, count + 1
                    continue
                roots[absorbed], absorbed = root, absorbed + 1
                for other in cliques[root]:
                    if seen[other] != visit:
                        seen[other], neighbours[count], count = visit, other, count + 1
            degree[state] = count
            if count > limit:
                continue
            parent[state], cliques[state] = state, neighbours[:count].copy()
            left, budget = left - 1, budget - count * (count + 2.0 * solves)
            for root in roots[:absorbed]:
                parent[root], cliques[root] = state, degree[:0]
            for other in cliques[state]:
                degree[other] = max(degree[other], count) - 1
                if degree[other] <= limit:
                    queue.append(other)
    return budget >= 0
