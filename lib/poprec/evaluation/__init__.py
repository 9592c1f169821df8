"""Metrics and statistics, trials and their results, tuning, and the papers' experiments."""

from pkgutil import iter_modules

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach(__name__, [m.name for m in iter_modules(__path__)])
