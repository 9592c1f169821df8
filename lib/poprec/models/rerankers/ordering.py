"""What a re-ranker's `rerank` is given and may return, and the checks on what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from poprec.errors import DivergenceError, SettingsError
from poprec.models.users import Users

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Profile:
    """What the user rated in training. A `vectorised` method gets many users' in one."""

    users: Users
    """The same as rows of a sparse matrix, as `score` gets them."""
    many: bool = False

    @property
    def items(self) -> np.ndarray:
        """The rows of the items rated."""
        return self.users.source.indices[self._cells()].copy()

    @property
    def stars(self) -> np.ndarray:
        """The rating of each of `items`, in stars."""
        return self.users.source.data[self._cells()].copy()

    def mean(self, values: np.ndarray) -> Any:
        """The mean over the items rated of `values`, which has an entry or a row for each item."""
        if not self.many:
            return np.mean(values[self.items], axis=0, dtype=np.float64)
        sums = self.users.rated @ np.asarray(values, np.float64)
        return (sums.T / np.diff(self.users.rated.indptr)).T

    def _cells(self) -> slice:
        if self.many:
            raise SettingsError(
                "A vectorised rerank gets many users at once. Use profile.mean(values), "
                "or the sparse matrix profile.users.stars."
            )
        row, starts = self.users.rows[0], self.users.source.indptr
        return slice(starts[row], starts[row + 1])


@dataclass(frozen=True)
class Ranking:
    """What `ranked_by` gives."""

    scores: np.ndarray
    terms: dict[str, np.ndarray]


def ranked_by(scores: np.ndarray, **terms: np.ndarray) -> Ranking:
    """For `rerank` to return: the candidates by a new score for each, from the highest down.

    Ties keep the model's order, and −∞ leaves an item out. Lists show the new score, and with
    `details=True` each of `terms` as a column.
    """
    return Ranking(np.asarray(scores, np.float64), terms)


def scaled(values: np.ndarray, to: float = 1.0) -> np.ndarray:
    """`values` moved linearly so that the lowest is 0 and the highest `to`; 0 if all are equal."""
    values = np.asarray(values, np.float64)
    above = values - values.min(axis=-1, keepdims=True)
    return above * _ratio(to, above.max(axis=-1, keepdims=True))


def shares(values: np.ndarray, of: float = 1.0) -> np.ndarray:
    """`values` scaled so that their sizes add up to `of`; 0 if all are 0."""
    return values * _ratio(of, np.einsum("...i->...", np.abs(values))[..., None])


def _ratio(above: float, below: np.ndarray) -> np.ndarray:
    return above / np.where(below == 0, np.inf, below)


def vectorised(rerank: Function) -> Function:
    """Mark a `rerank` that works along the last axis, so that it is given many users at once."""
    vars(rerank)["vectorised"] = True
    return rerank


def checked_order(
    answer: Any, shape: tuple[int, ...], n: int, who: str, details: bool
) -> dict[str, np.ndarray]:
    """What `rerank` returned for candidates of some shape, as "place", "score" and any details.

    Each has n entries along its last axis. A place is -1 past the end of a short list.
    """
    if isinstance(answer, Ranking):
        return _by_scores(answer, shape, n, who, details)
    places, size = _checked_places(answer, shape, who)[..., :n], shape[-1]
    padded = np.full((*shape[:-1], n), -1)
    padded[..., : places.shape[-1]] = places
    return {"place": padded, "score": np.broadcast_to(1 - np.arange(n) / size, padded.shape)}


def _by_scores(
    ranking: Ranking, shape: tuple[int, ...], n: int, who: str, details: bool
) -> dict[str, np.ndarray]:
    columns = {"score": ranking.scores} | ranking.terms
    if taken := ranking.terms.keys() & {"user", "rank", "item", "title", "place", "score"}:
        raise SettingsError(f"{who} named a term {taken.pop()!r}, which lists use already.")
    for name, values in columns.items():
        if np.shape(values) != shape:
            raise SettingsError(
                f"{who} gave ranked_by a {name} of shape {np.shape(values)}. "
                f"It takes one for each candidate: {shape}."
            )
    if not ranking.scores.max() < np.inf:
        raise DivergenceError(f"{who} gave a score that is NaN or infinite.")
    places = np.argsort(-ranking.scores, kind="stable")[..., :n]
    order = {
        name: along(np.asarray(columns[name], np.float64), places)
        for name in (columns if details else ["score"])
    }
    places[order["score"] == -np.inf] = -1
    return order | {"place": places}


def _checked_places(answer: Any, shape: tuple[int, ...], who: str) -> np.ndarray:
    size = shape[-1]
    rule = (
        f"It must return places among the {size} candidates, from 0 to {size - 1} and best first, "
        "as np.argsort(-new_scores) does; or ranked_by(new_scores)."
    )
    try:
        places = np.asarray(answer)
    except ValueError:  # ragged
        places = np.asarray(None)
    if places.ndim != len(shape) or places.shape[:-1] != shape[:-1]:
        kind = f"an array of shape {places.shape}" if places.ndim else f"{answer!r:.60}"
        raise SettingsError(f"{who} returned {kind}. {rule}")
    if places.size and places.dtype.kind not in "iu":
        raise SettingsError(f"{who} returned values of type {places.dtype}. {rule}")
    ordered = np.sort(places)
    if (outside := ordered[(ordered < 0) | (ordered >= size)]).size:
        raise SettingsError(f"{who} returned {outside[-1]}, which may be an item. {rule}")
    if (repeated := ordered[..., 1:][ordered[..., 1:] == ordered[..., :-1]]).size:
        raise SettingsError(f"{who} returned the place {repeated[0]} twice. {rule}")
    return places


def along(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """np.take_along_axis on the last of one or two axes, in a third of its time."""
    starts = np.arange(0, values.size, values.shape[-1]).reshape(*values.shape[:-1], 1)
    return values.ravel().take(starts + places)
