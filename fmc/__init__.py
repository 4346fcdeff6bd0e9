"""Fractal Monte Carlo: planning and black-box optimization with a swarm of walkers."""

import lazy_loader

# The public names are in __init__.pyi. Each loads on first use, so `import fmc` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
