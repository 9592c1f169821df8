"""Lists and test sets in the TREC formats, for trec_eval, ranx and the like."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poprec.arguments import checked_arguments
from poprec.data.ratings import Ratings, checked_ratings
from poprec.errors import DataError
from poprec.evaluation.checked_lists import check_lists
from poprec.evaluation.held_out import Relevant, lowest_relevant
from poprec.files import write_text


@checked_arguments
def write_trec(lists: pd.DataFrame, path: str | Path, name: str = "poprec") -> None:
    """Write lists as a TREC run: user Q0 item rank score name.

    TREC tools order by score and break ties in their own way. So unless the scores fall strictly
    down every list, each is replaced by minus its rank.

    poprec counts a test user with no list as a miss. trec_eval does so only with its option -c.
    """
    checked = check_lists(lists)
    order = checked.order
    ranks, scores = checked.ranks[order], -checked.ranks[order]
    if checked.scores is not None:
        given = pd.to_numeric(checked.scores, errors="coerce").to_numpy(np.float64)[order]
        falls = np.diff(given.astype(np.float32)) < 0  # trec_eval reads single precision
        if np.isfinite(given).all() and (falls | (ranks[1:] == 1)).all():
            scores = given
    users, items = (_words(each.ids)[each.codes[order]] for each in (checked.users, checked.items))
    [tag] = _words([name])
    rows = zip(users, items, ranks.tolist(), scores.tolist(), strict=True)
    write_text(path, "".join(f"{u} Q0 {i} {rank} {score} {tag}\n" for u, i, rank, score in rows))


@checked_arguments
def write_qrels(test: Ratings, path: str | Path, relevant: Relevant = "all") -> None:
    """Write the relevant test ratings as TREC judgements: user 0 item 1."""
    kept = checked_ratings(test).stars >= lowest_relevant(test, relevant)
    users = _words(test.users.ids)[test.user_rows[kept]]
    items = _words(test.items.ids)[test.item_rows[kept]]
    write_text(path, "".join(f"{u} 0 {i} 1\n" for u, i in zip(users, items, strict=True)))


def _words(ids: Any) -> np.ndarray:
    words = [str(id_) for id_ in ids]
    for word in words:
        if word.split() != [word]:
            raise DataError(f"TREC files are separated by spaces, so they cannot hold {word!r}.")
    return np.array(words, dtype=object)
