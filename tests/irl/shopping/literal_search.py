"""The paper's search as it is written: every grid vector, its optimal path, and the distance to the clicks."""

import math

import numba
import numpy as np
from scipy.spatial.distance import cdist


@numba.njit(cache=True, nogil=True)
def literal_distances(clicks, pages, granularity, max_views, vectors, distances):
    """Fill in each vector's Incremental Reward Difference, in grid units; and the vectors, if there is room."""
    weights = np.zeros(pages, np.int64)
    weights[0] = granularity
    optimal, observed = np.zeros(pages, np.int64), np.zeros(pages, np.int64)
    for index in range(len(distances)):
        optimal[:] = 0
        observed[:] = 0
        gap, distance = 0, 0
        for click in clicks:
            choice, most = 0, weights[0] * (max_views - optimal[0] - 1)
            for page in range(1, pages):
                reward = weights[page] * (max_views - optimal[page] - 1)
                if reward > most:
                    choice, most = page, reward
            gap += most - weights[click] * (max_views - observed[click] - 1)
            distance += abs(gap)
            optimal[choice] += 1
            observed[click] += 1
        distances[index] = distance
        if len(vectors):
            for page in range(pages):
                vectors[index, page] = weights[page]
        first = 0
        while weights[first] == 0:
            first += 1
        if first < pages - 1:
            units, weights[first] = weights[first], 0
            weights[0] = units - 1
            weights[first + 1] += 1


def literal_search(clicks, pages, granularity, max_views):
    """Return the least distance and the tie set [member, page], in grid units."""
    size = math.comb(granularity + pages - 1, granularity)
    vectors, distances = np.zeros((size, pages), np.int8), np.zeros(size, np.int64)
    literal_distances(np.asarray(clicks, np.int64), pages, granularity, max_views, vectors, distances)
    return distances.min(), vectors[distances == distances.min()].astype(int)


def medoids(members):
    """Return every member with the least summed Euclidean distance to the others."""
    sums = cdist(members, members).sum(axis=1)
    return members[sums <= sums.min() * (1 + 1e-10)]


def incremental_reward_difference(first, second):
    """Return the paper's distance between two paths, given the reward of each of their clicks."""
    return np.abs(np.cumsum(first) - np.cumsum(second)).sum()
