"""Compiled algebra for people's normal approximations. Arrays are indexed [chain, person, ...]."""

import math

import numpy as np

from revealed.core.arrays import FloatArray, IntArray
from revealed.core.compiled import vector_kernel


@vector_kernel
def normal_posteriors(
    information: FloatArray,
    shift: FloatArray,
    shared: FloatArray,
    rows: IntArray,
    members: IntArray,
    mean: FloatArray,
    precision: FloatArray,
    root: FloatArray,
    centre: FloatArray,
) -> None:
    """Combine each likelihood ``shift · x − x · information · x / 2`` with the normal prior of its class.

    ``root`` gets the Cholesky factor L of the posterior's precision, and ``centre`` gets Lᵀ times its mean.
    ``rows`` give each lane's row of the likelihoods, whose last scores are held at ``shared`` [chain, parameter].
    """
    for chain in range(root.shape[0]):
        for person in range(root.shape[1]):
            own, member = np.uint64(rows[chain, person]), np.uint64(members[chain, person])
            for row in range(root.shape[2]):
                for column in range(row):
                    total = information[own, row, column]
                    for k in range(column):
                        total -= root[chain, person, row, k] * root[chain, person, column, k]
                    root[chain, person, row, column] = total / root[chain, person, column, column]
                prior = precision[chain, member, row]
                total = information[own, row, row] + prior
                rest = shift[own, row] + prior * mean[chain, member, row]
                for k in range(shared.shape[1]):
                    rest -= shared[chain, k] * information[own, root.shape[2] + k, row]
                for k in range(row):
                    total -= np.square(root[chain, person, row, k])
                    rest -= root[chain, person, row, k] * centre[chain, person, k]
                root[chain, person, row, row] = pivot = math.sqrt(max(total, prior / 2))
                centre[chain, person, row] = rest / pivot


@vector_kernel
def solve_lower(root: FloatArray, vectors: FloatArray) -> None:
    """Replace ``vectors`` by L⁻¹ times them. People run innermost, so that their substitutions overlap."""
    for chain in range(root.shape[0]):
        for row in range(root.shape[2]):
            for person in range(root.shape[1]):
                total = vectors[chain, person, row]
                for k in range(row):
                    total -= root[chain, person, row, k] * vectors[chain, person, k]
                vectors[chain, person, row] = total / root[chain, person, row, row]


@vector_kernel
def solve_upper(root: FloatArray, vectors: FloatArray) -> None:
    """Replace the first columns of ``vectors`` by L⁻ᵀ times them."""
    size = root.shape[2]
    for chain in range(root.shape[0]):
        for row in range(size - 1, -1, -1):
            for person in range(root.shape[1]):
                vectors[chain, person, row] = solved = (
                    vectors[chain, person, row] / root[chain, person, row, row]
                )
                for k in range(row):
                    vectors[chain, person, k] -= root[chain, person, row, k] * solved
