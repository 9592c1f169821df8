"""Which column is the user, the item, the rating and the time."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from poprec.errors import DataError

Columns = Mapping[str, str | int] | Sequence[str] | str | None

ROLES = ("user", "item", "rating", "timestamp")
NEEDED = frozenset(ROLES[:3])
HOW_TO_NAME = (
    "Say which column is which with --columns (columns= in Python): by name, as "
    "user=NAME,item=NAME,rating=NAME, or in order, as user,item,-,rating."
)

_PEOPLE = "user|customer|reviewer|member|reader|student"
_THINGS = "item|movie|film|book|product|business|anime|song|track|artist|game|joke|recipe"
# Surest first, so that `movieId` wins over `movie`, and `rating` over `score`.
_NAMES = {
    "user": ("userid", f"({_PEOPLE})id|uid", _PEOPLE, "username"),
    "item": ("itemid", f"({_THINGS})id|iid", "isbn|asin", _THINGS),
    "rating": ("rating", f"({_THINGS}|user)?(ratings?|score)|stars|starrating|overall|preference"),
    "timestamp": (
        r"timestamp(ms)?|unix\w*",
        "(rating|review)?(date|time|datetime)|ts|(rated|created)at",
    ),
    "title": (f"({_THINGS})?title", f"({_THINGS})?(name|label)"),
}


def plain(name: Any) -> str:
    """A name without its case, punctuation or RecBole type: `User-ID:token` is `userid`."""
    return re.sub(r":(token|float)\w*$|[\W_]", "", str(name).strip().casefold())


def named(role: str, names: Sequence[Any]) -> list[int]:
    """The positions of the names that best fit a role."""
    for pattern in _NAMES[role]:
        if found := [at for at, name in enumerate(names) if re.fullmatch(pattern, plain(name))]:
            return found
    return []


def header_score(row: Sequence[str], columns: Columns) -> int:
    """How many known or given column names a row holds."""
    given = {plain(name) for name in _parse(columns)[0].values() if isinstance(name, str)}
    known = {at for role in _NAMES for at in named(role, row)}
    return sum(at in known or plain(cell) in given for at, cell in enumerate(row) if cell)


def find_columns(names: Sequence[Any], columns: Columns, source: str) -> dict[str, int]:
    """The position of each role. Columns with no header are named 0, 1, 2 and so on."""
    given, in_order = _parse(columns)
    listing = ", ".join(map(repr, names))
    headed = list(names) != list(range(len(names)))
    has = f"has the columns {listing}" if headed else f"has {len(names)} columns and no header"

    def refuse(problem: str) -> DataError:
        return DataError(f"{source} {has}: {problem}. {HOW_TO_NAME}")

    found = {}
    for role, name in given.items():
        if isinstance(name, int):
            fits = [name] if 0 <= name < len(names) else []
        else:
            fits = [at for at, other in enumerate(names) if other == name] or [
                at for at, other in enumerate(names) if headed and plain(other) == plain(name)
            ]
        if len(fits) != 1:
            raise refuse(f"no single one is {name!r}, given for the {role}")
        found[role] = fits[0]
        if in_order and any(fits[0] in named(other, names) for other in NEEDED - {role}):
            raise refuse(f"the order given would make {names[fits[0]]!r} the {role}")
    if len(set(found.values())) < len(found):
        raise refuse("one of them was given twice")

    for default, role in enumerate(ROLES):
        # Once columns are given by position, a time is one only if it is given too.
        if role in found or (role not in NEEDED and (in_order or (given and not headed))):
            continue
        fits = named(role, names) if headed else [default]
        fits = [at for at in fits if at < len(names) and at not in found.values()]
        if len(fits) > 1:
            raise refuse(f"more than one could be the {role}")
        if fits:
            found[role] = fits[0]
        elif role in NEEDED:
            raise refuse(f"none is known to be the {role}")
    return {role: found[role] for role in ROLES if role in found}


def _parse(columns: Columns) -> tuple[dict[str, str | int], bool]:
    """Role to name or position, and whether `columns` listed the roles in the file's order."""
    if not columns:
        return {}, False
    if isinstance(columns, Mapping):
        pairs = list(columns.items())
    else:
        words = columns.split(",") if isinstance(columns, str) else columns
        words = [str(word).strip() for word in words]
        if all("=" in word for word in words):
            pairs = [(word.partition("=")[0], word.partition("=")[2].strip()) for word in words]
        elif NEEDED.issubset(roles := [_role(word) for word in words]):
            if all(roles.count(role) <= 1 for role in ROLES):
                return {role: at for at, role in enumerate(roles) if role in ROLES}, True
            pairs = []
        else:
            pairs = list(zip(ROLES, words, strict=False)) if len(words) in (3, 4) else []
    given = {_role(role): name for role, name in pairs}
    if not given or len(given) < len(pairs) or given.keys() - ROLES:
        raise DataError(f"The columns {columns!r} do not give {', '.join(ROLES)}. {HOW_TO_NAME}")
    return given, False


def _role(word: str) -> str:
    return "timestamp" if plain(word) == "time" else plain(word)
