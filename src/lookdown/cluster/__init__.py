"""Spreads work over Ray Data workers. No other package knows Ray."""

from lookdown.cluster.ray_pool import Cluster

__all__ = ["Cluster"]
