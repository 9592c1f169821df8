"""Old names, until nothing imports them."""

from poprec.evaluation.metrics import (
    METRICS as MEASURES,
    Metrics,
    by_name as named,
    choose,
)

RANKING_METRICS = [name for name, each in MEASURES.items() if each.needs_relevant]
__all__ = ["MEASURES", "RANKING_METRICS", "Metrics", "choose", "named"]
