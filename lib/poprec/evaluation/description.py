"""A method is a model or a `Tuned`. A winner of tuning remembers the `Tuned` that chose it."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, TypeAlias

from poprec.errors import SettingsError
from poprec.evaluation.checked_lists import cutoffs_of
from poprec.evaluation.goals import Goal, Objective, levels, objective
from poprec.evaluation.grids import Grid, combinations, values_in
from poprec.evaluation.held_out import Relevant
from poprec.evaluation.identity import identity
from poprec.evaluation.validation import Validation, checked_validation
from poprec.models.base import Recommender
from poprec.models.wrapper import Wrapper, learner


@dataclass(frozen=True)
class Tuned:
    """A method that is tuned anew on each training set that it meets.

    Args:
        grid, metric: as in `tune`.
        base: the model that this one is built on, such as a re-ranker's, which is tuned first.
        fixed: settings to leave out of the model's own grid.
        n: the list length. By default it is 10, but a goal's levels hold for the study's shortest.
        validation, relevant, users: as in `tune`; by default those of the study.
    """

    model: Recommender
    grid: Grid | None = None
    metric: Objective = "ndcg"
    base: "Tuned | None" = None
    _: KW_ONLY
    fixed: Collection[str] = ()
    n: int | None = None
    validation: Validation = None
    relevant: Relevant | None = None
    users: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.model, Recommender):
            raise TypeError(f"Tuning takes a model, such as poprec.EASE(), not {self.model!r:.60}.")
        if self.grid is None and not self.model.grid:
            name = type(self.model).__name__
            raise SettingsError(f"{name} declares no grid. Give it one, as {{setting: [values]}}.")
        object.__setattr__(self, "metric", objective(self.metric))
        combinations(self.values)
        cutoffs_of(10 if self.n is None else self.n)
        checked_validation(self.validation)

    @property
    def values(self) -> Grid:
        if self.grid is not None:
            return self.grid
        return {name: values for name, values in self.model.grid.items() if name not in self.fixed}

    @property
    def stops_early(self) -> bool:
        """Whether each trial finds its best epoch, up to the model's `epochs`. It does if the
        model allows it, unless the grid names `epochs`, or only a re-ranker's settings."""
        model, searched = self.model, values_in(combinations(self.values)).keys()
        wrappers = [each for each in chain(model) if isinstance(each, Wrapper)]
        tunes_learner = not wrappers or bool(searched - {k for w in wrappers for k in w.settings()})
        can_stop = getattr(learner(model), "stops_early", False)
        return can_stop and tunes_learner and "epochs" not in searched

    @property
    def has_choice(self) -> bool:
        return len(combinations(self.values)) > 1 or self.stops_early or bool(levels(self.metric))

    @property
    def key(self) -> Hashable:
        """Equal for methods that choose the same on one training set."""
        first, *others = combinations(self.values)
        always_set = {name: first[name] for name in set(first).intersection(*others)}
        model = self.model.clone(**always_set)
        own = vars(self) | {"model": model, "base": None, "n": self.n or 10}
        return identity([own, self.values], with_fits=False), self.base and self.base.key


Method: TypeAlias = Recommender | Tuned


def model_of(method: Method) -> Recommender:
    return method.model if isinstance(method, Tuned) else method


def base_of(method: Method) -> Method | None:
    """The method that is tuned before this one, or else the model that a re-ranker wraps."""
    model = model_of(method)
    tuned_first = method.base if isinstance(method, Tuned) else None
    return tuned_first or (model.model if isinstance(model, Wrapper) else None)


def chain(method: Method) -> Iterator[Method]:
    """A method, and those that it is built on."""
    yield method
    if base := base_of(method):
        yield from chain(base)


def with_levels_at(method: Any, n: int) -> Any:
    """A goal's levels must hold for the lists that the study's table shows."""
    if not isinstance(method, Tuned):
        return method
    own = method.n or (n if levels(method.metric) else None)
    return replace(method, n=own, base=with_levels_at(method.base, n))


def seeded(method: Method, seed: int) -> Method:
    """The method as it is with this seed. A model that does not use one stays the same object."""
    if isinstance(method, Recommender):
        return method.seeded(seed) if method.uses_seed else method
    base: Any = method.base and seeded(method.base, seed)
    return replace(method, model=method.model.seeded(seed), base=base)


# A winner's `_origin` is made of dicts, lists and models, so that it is saved with the winner.
def remembering(
    winner: Recommender, method: Tuned, seeds: list[int], misses_level: bool = False
) -> Recommender:
    """The winner, which now knows how it was chosen. Its clones do not."""
    can_repeat = all(origin["method"] for origin in origins(method))
    table, validation = _table(method) if can_repeat else None, [*validations(method)]
    vars(winner)["_origin"] = {
        "seeds": seeds,
        "validation": validation,
        "method": table,
        "misses_level": misses_level,
        "ratings": winner.train.checksum(),
    }
    return winner


def _table(method: Any) -> dict[str, Any]:
    method = with_its_tuning(method)
    metric = vars(method.metric) if isinstance(method.metric, Goal) else method.metric
    base = method.base and _table(method.base)
    return vars(method) | {"model": method.model.clone(), "metric": metric, "base": base}


def _tuned(table: dict[str, Any]) -> Tuned:
    base: dict[str, Any] = {"base": table["base"] and _tuned(table["base"])}
    return Tuned(**table | base)


def origins(method: Method) -> list[dict[str, Any]]:
    """Of the winners in a method. One that is about to be tuned again has none."""
    winners = (each for each in chain(method) if isinstance(each, Recommender))
    return [vars(each)["_origin"] for each in winners if "_origin" in vars(each)]


def tuning_seeds(method: Method) -> list[int]:
    """The seeds of the validation sets that chose the winners in a method."""
    return [seed for origin in origins(method)[:1] for seed in origin["seeds"]]


def validations(method: Method) -> Iterator[Validation]:
    """What a method names as its validation sets, and what its winners were chosen on."""
    yield from (each.validation for each in chain(method) if isinstance(each, Tuned))
    for model in map(model_of, chain(method)):  # also a winner that is tuned further
        yield from vars(model).get("_origin", {}).get("validation", ())


def goals_of(method: Method) -> list[Goal]:
    """The goals with levels that a method is tuned for, or that chose its winners."""
    metrics = [each.metric for each in chain(method) if isinstance(each, Tuned)]
    metrics += [origin["method"]["metric"] for origin in origins(method) if origin["method"]]
    return [each for each in map(objective, metrics) if isinstance(each, Goal) and each.given]


def with_its_tuning(method: Method) -> Any:
    """A method that repeats the tuning behind every winner in this one."""
    if isinstance(method, Recommender) and (origin := vars(method).get("_origin")):
        if origin["method"] is None:
            raise SettingsError(
                f"This {type(method).__name__} was tuned with a function, which its file does not "
                "hold, so it cannot be tuned again for other seeds or splits. Give a Tuned, or "
                "its clone() to fix its settings."
            )
        return _tuned(origin["method"])
    if not (origins(method) and (base := base_of(method))):
        return method
    tuned = method if isinstance(method, Tuned) else Tuned(method, {})
    return replace(tuned, base=with_its_tuning(base))
