"""Visualization: a live dashboard, standalone plots, HTML reports and videos."""

import lazy_loader

# The public names are in __init__.pyi. They load on first use, so that `save_video` does not
# import Panel. Since version 0.6, lazy_loader also keeps the subpackage `dashboard` from shadowing
# the function of that name.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
