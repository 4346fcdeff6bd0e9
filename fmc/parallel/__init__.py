"""Worker pools, and the `Environment` wrapper that splits batches among their workers."""

from fmc.parallel.environment import Parallel, distribute_environment

__all__ = ["Parallel", "distribute_environment"]
