"""The experiments of particular papers."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, ["almu", "anelli", "exposure", "saia"])
