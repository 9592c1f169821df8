"""Popularity in recommender systems: SVD++, PBSVD++, neighbourhood CF and their evaluation."""

import lazy_loader

# __init__.pyi lists the public names. Each is loaded on first use, so that poprec starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
