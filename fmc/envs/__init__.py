"""Adapters from simulators to the `Environment` protocol."""

import lazy_loader

# __init__.pyi lists the public names. They load lazily, so `minimize` does not import Gymnasium.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
