"""The widgets behind notebooks/explore.ipynb."""

from poprec.explore.app import Explorer

__all__ = ["Explorer"]
