"""Moved to ials.py and bpr.py."""

from poprec.models.factors.bpr import BPR
from poprec.models.factors.ials import IALS

__all__ = ["BPR", "IALS"]
