"""Identifies minima among the endpoints of searches that ended without a convergence test."""

from collections import deque

import numpy as np

from fmc.optimize.solvers.context import Solution, SolverContext

MAX_ENDPOINTS = 100
MAX_CLUSTER_RADIUS = 2e-5
"""The Chebyshev distance, in scaled coordinates, up to which two endpoints coincide."""
MIN_CLUSTER_SIZE = 3


class EndpointClusters:
    """Records a minimum where `MIN_CLUSTER_SIZE` searches from different starts have ended.

    Short steps alone do not show convergence, because a search also takes them in a narrow valley.
    Searches end at different positions along a valley, but at the same position in a minimum.
    """

    def __init__(self, context: SolverContext) -> None:
        self._context = context
        self._endpoints: deque[Solution] = deque(maxlen=MAX_ENDPOINTS)

    def add_endpoint(self, endpoint: Solution) -> None:
        """Store `endpoint`, and record the best point of its cluster if that is large enough."""
        self._endpoints.append(endpoint)
        points = np.array([known.point for known in self._endpoints])
        distances = np.abs(points - endpoint.point).max(axis=1)
        cluster = [self._endpoints[i] for i in np.flatnonzero(distances <= MAX_CLUSTER_RADIUS)]
        if len(cluster) >= MIN_CLUSTER_SIZE:
            self._context.record_minimum(min(cluster, key=lambda known: known.merit))
