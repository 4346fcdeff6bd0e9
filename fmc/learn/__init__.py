"""Dataset collection, linear probes as critics, and task inference by posterior sampling."""

import lazy_loader

# __init__.pyi declares the public names. Each is imported on first use, with only its dependencies.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
