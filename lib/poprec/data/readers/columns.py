"""Which column is the user, the item, the rating and the time."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from poprec.errors import DataError

Columns = Mapping[str, str | int] | Sequence[str] | str | None


def option(flag: str, keyword: str) -> str:
    """For a hint: an option, as each way of reading a file spells it."""
    return f"{flag} ({keyword} in Python or a dataset's settings)"


ROLES = ("user", "item", "rating", "timestamp")
HOW_TO_NAME = (
    f"Say which column is which with {option('--columns', 'columns=')}, in the file's order, as "
    "user,item,-,rating."
)
IMPLICIT_OPTION = option("--implicit", "implicit=True")
IF_IMPLICIT = f"If each row is just an interaction, give {IMPLICIT_OPTION}."
AS_ROWS = "Rewrite it with one row for each rating: user, item, rating."
FROM_MEMORY = (
    "Or load it in Python, and give poprec.Ratings a DataFrame, a sparse matrix or {user: items}."
)
_ADJACENCY_OPTION = option("--layout adjacency", 'layout="adjacency"')
IF_ADJACENCY = f"If each line is a user and their items, give {_ADJACENCY_OPTION}."
RECBOLE_TYPE = r"(?i):(token|float)([_ ]seq)?$"

_PEOPLE = "user|customer|reviewer|member|reader|student|visitor"
_THINGS = "item|movie|film|book|product|business|anime|song|track|artist|game|joke|recipe"
# Surest first, so that `movieId` wins over `movie`. No name of a rating is surer than another:
# after a merge with a table of items, `rating` is often the item's average.
_NAMES = {
    "user": ("userid", f"({_PEOPLE})id|uid", _PEOPLE, "username"),
    "item": ("itemid", f"({_THINGS})id|iid", "parentasin", "isbn|asin|sku|stockcode", _THINGS),
    "rating": (
        f"({_THINGS}|user|review|my|your)?(ratings?|score)[xy]?|stars|starrating|overall|preference",
    ),
    "timestamp": (
        r"timestamp(ms)?|unix\w*",
        "(rating|review)?(date|time|datetime)|ts|(rated|created)at",
        "(invoice|order|purchase|transaction|event|click|visit)(date|time|datetime|timestamp)",
    ),
    "title": (f"({_THINGS})?title", f"({_THINGS})?(name|label)"),
    "id": ("id",),
    "count": ("(play|click|view)?counts?|plays|clicks?|clicked|views|weight|quantity|label",),
    "score": ("scores?", "predicted(rating|score)?|prediction|pred|estimate|est"),
    "rank": ("rank|position",),
}


def plain(name: Any) -> str:
    """A name without its case, punctuation or RecBole type: `User-ID:token` is `userid`."""
    return re.sub(rf"{RECBOLE_TYPE}|[\W_]", "", str(name).strip().casefold())


def positions_of(role: str, names: Sequence[Any]) -> list[int]:
    """The positions of the names that best fit a role."""
    for pattern in _NAMES[role]:
        if found := [at for at, name in enumerate(names) if re.fullmatch(pattern, plain(name))]:
            return found
    return []


def header_score(row: Sequence[str], columns: Columns) -> int:
    """How many known or given column names a row holds."""
    given = {plain(name) for name in _parse(columns)[0].values() if isinstance(name, str)}
    known = {at for role in _NAMES for at in positions_of(role, row)}
    return sum(at in known or plain(cell) in given for at, cell in enumerate(row) if cell)


def find_columns(
    names: Sequence[Any], columns: Columns, source: str, implicit: bool = False
) -> dict[str, int]:
    """The position of each role. Columns with no header are named 0, 1, 2 and so on."""
    given, complete = _parse(columns)
    listing = ", ".join(map(repr, names[:30]))
    headed = list(names) != list(range(len(names)))
    has = f"has the columns {listing}" if headed else f"has {len(names)} column(s) and no header"

    def refuse(problem: str, advice: str = "") -> DataError:
        how = HOW_TO_NAME
        if headed:
            likely = {role: positions_of(role, names) for role in ROLES[:3]}
            known = {role: names[at[0]] if len(at) == 1 else "NAME" for role, at in likely.items()}
            how = f"Name them, as in {columns_option(known)}. rating=- reads no rating."
        return DataError(f"{source} {has}: {problem}. {how} {advice}".strip())

    found = {}
    for role, name in given.items():
        if name == "-" and role in ROLES[2:]:
            continue
        if isinstance(name, int):
            fits = [name] if 0 <= name < len(names) else []
        else:
            fits = [at for at, other in enumerate(names) if other == name] or [
                at for at, other in enumerate(names) if headed and plain(other) == plain(name)
            ]
        if len(fits) != 1:
            raise refuse(f"no single one is {name!r}, given for the {role}")
        found[role] = fits[0]
        if complete and any(
            fits[0] in positions_of(other, names) for other in {*ROLES[:3]} - {role}
        ):
            raise refuse(f"the order given would make {names[fits[0]]!r} the {role}")
        if (
            complete
            and (meant := positions_of(role, names))
            and not positions_of(role, [names[fits[0]]])
        ):
            raise refuse(
                f"the order given would make {names[fits[0]]!r} the {role}, and not "
                f"{names[meant[0]]!r}"
            )
    if len(set(found.values())) < len(found):
        raise refuse("one of them was given twice")

    for default, role in enumerate(ROLES):
        # Once columns are given by position, a time is one only if it is given too.
        if role in given or complete or (role == "timestamp" and given and not headed):
            continue
        fits = positions_of(role, names) if headed else [default]
        if role == "rating" and implicit:
            fits = (positions_of("count", names) or fits)[:1]
        fits = [at for at in fits if at < len(names) and at not in found.values()]
        if len(fits) > 1:
            raise refuse(f"{' or '.join(repr(names[at]) for at in fits)} could be the {role}")
        if fits:
            found[role] = fits[0]
        elif role in ROLES[:2]:
            raise refuse(f"none is known to be the {role}")
    # Without a rating the data is implicit, unless a column of another name may hold one.
    others = [name for at, name in enumerate(names) if at not in found.values()]
    unknown = [name for name in others if not re.fullmatch(r"(unnamed\d+)?", plain(name))]
    if unknown and not ("rating" in found | given or implicit or complete):
        raise refuse("none is known to be the rating", IF_IMPLICIT)
    return {role: found[role] for role in ROLES if role in found}


def columns_option(names: Mapping[str, Any]) -> str:
    """For a hint: the option that gives these roles these columns."""
    pairs = ",".join(f"{role}={name}" for role, name in names.items())
    return option(f"--columns {shlex.quote(pairs)}", "columns=")


def _parse(columns: Columns) -> tuple[dict[str, str | int], bool]:
    """Role to name or position, and whether `columns` listed the roles in the file's order."""
    if not columns:
        return {}, False
    if isinstance(columns, Mapping):
        pairs = list(columns.items())
    else:
        words = columns.split(",") if isinstance(columns, str) else columns
        words = [str(word).strip() for word in words]
        roles = [_role(word) for word in words]
        if all("=" in word for word in words):
            pairs = [(word.partition("=")[0], word.partition("=")[2].strip()) for word in words]
        elif {"user", "item"} <= {*roles} and ("rating" in roles or {*roles} <= {*ROLES, ""}):
            if all(roles.count(role) <= 1 for role in ROLES):
                return {role: at for at, role in enumerate(roles) if role in ROLES}, True
            pairs = []
        else:
            pairs = list(zip(ROLES, words, strict=False)) if 2 <= len(words) <= 4 else []
    given = {_role(role): name for role, name in pairs}
    if not given or len(given) < len(pairs) or given.keys() - ROLES:
        raise DataError(f"The columns {columns!r} do not give {', '.join(ROLES)}. {HOW_TO_NAME}")
    return given, False


def _role(word: str) -> str:
    return "timestamp" if plain(word) == "time" else plain(word)
