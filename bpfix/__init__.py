"""Belief propagation on Ising models, and ways to fix it where it fails."""

import lazy_loader

__version__ = "2.0.0"

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)  # they stand in __init__.pyi
__all__ = [name for name in _names if name not in ("experiments", "figures")]  # these two load pandas
