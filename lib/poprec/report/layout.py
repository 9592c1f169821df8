"""Fitting a table to a page, with type of one size. All lengths are in em."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, takewhile
from typing import NamedTuple, Self

from poprec.report.fonts import width_of

GAP = 0.75
"""The least space between two columns."""
MARK = 0.85
LINE = 1.2
BOLD = 1.16
"""How much wider bold type is."""


@dataclass(frozen=True)
class Cell:
    value: str | float
    bold: bool = False
    mark: str = ""
    """A significance mark, such as "+" or "−"."""
    decimals: int = 0
    margin: float | None = None
    """How far the value's interval reaches."""

    @cached_property
    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        # A value that is not 0 never looks like 0, unless it is only an error of rounding.
        is_tiny = 1e-12 < abs(self.value) < 0.5 * 10**-self.decimals
        form = ".0e" if is_tiny else f"z,.{self.decimals}f"
        numbers = [self.value] if self.margin is None else [self.value, self.margin]
        text = " ± ".join(format(number, form) for number in numbers)
        return text.replace("e-0", "e-").replace("-", "−")


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[Cell]
    is_text: bool
    above: str = ""
    """A heading that it shares with its neighbours."""

    @cached_property
    def is_marked(self) -> bool:
        return any(cell.mark for cell in self.cells)


class Block(NamedTuple):
    """Rows that belong together, such as those of one dataset."""

    names: tuple[Cell, ...]
    rows: list[tuple[Cell, ...]]


@dataclass(frozen=True)
class Grid:
    """Columns that are printed beside each other."""

    columns: list[Column]
    letters: int = 48
    """Longer text is wrapped."""
    titled: bool = False
    """Whether a block is named in a line above its rows, which is narrower than beside them."""

    @cached_property
    def labels(self) -> list[Column]:
        """The first columns, which say what a row is."""
        leading = list(takewhile(lambda column: column.is_text, self.columns))
        return leading[:3] or self.columns[:1]

    @cached_property
    def blocks(self) -> list[Block]:
        """By as many of the `labels` as leave two rows to a block, on average."""
        rows = list(zip(*(column.cells for column in self.columns), strict=True))
        for count in reversed(range(len(self.labels))):
            runs = groupby(rows, lambda row, count=count: row[:count])  # type: ignore[misc]
            blocks = [Block(names, [row[count:] for row in run]) for names, run in runs]
            if 2 * len(blocks) <= len(rows):
                return blocks
        return [Block((), rows)]

    @property
    def printed(self) -> list[Column]:
        return self.columns[len(self.blocks[0].names) :] if self.titled else self.columns

    @property
    def spans(self) -> list[tuple[str, list[Column]]]:
        """Each upper heading with its columns."""
        return [(name, list(run)) for name, run in groupby(self.printed, lambda each: each.above)]

    def lines(self, cell: Cell) -> list[str]:
        is_long = isinstance(cell.value, str) and len(cell.value) > self.letters
        return textwrap.wrap(cell.text, self.letters) if is_long else [cell.text]

    def heading(self, column: Column) -> list[str]:
        """Its lines, of a few words each."""
        lines = textwrap.wrap(column.heading, self.letters // 3, break_long_words=False)
        return [part for line in lines for part in textwrap.wrap(line, self.letters)]

    @cached_property
    def width(self) -> float:
        spans = ((width_of(name) + GAP, sum(map(self._width, run))) for name, run in self.spans)
        return sum(map(max, spans))

    def split(self, width: float, most: int | None = None) -> list[Self]:
        """Grids of that width, each with the `labels` and an even share of the other columns."""
        parts, others = [self.labels], self.columns[len(self.labels) :]
        for column in others:
            taken = len(parts[-1]) - len(self.labels)
            is_full = replace(self, columns=[*parts[-1], column]).width > width
            if taken and (is_full or taken == most):
                parts.append(self.labels)
            parts[-1] = [*parts[-1], column]
        if most is None and len(parts) > 1:
            even = self.split(width, math.ceil(len(others) / len(parts)))
            if len(even) == len(parts):
                return even
        return [replace(self, columns=part) for part in parts]

    def height(self, blocks: list[Block]) -> float:
        """Of these blocks, with the headings and the rules."""
        head = max(len(self.heading(column)) for column in self.printed) + (len(self.spans) > 1)
        body = sum(max(map(len, map(self.lines, row))) for each in blocks for row in each.rows)
        names = (len(self.lines(name)) - 1 for each in blocks for name in each.names)
        return LINE * (head + body + sum(names) + (0.6 + self.titled) * len(blocks) + 1.5)

    def pages(self, height: float) -> Iterator[list[Block]]:
        """The blocks of each page. Only a block that no page holds is divided."""
        page: list[Block] = []
        for names, rows in self.blocks:
            if page and self.height([*page, Block(names, rows)]) > height:
                yield page
                page = []
            while (count := self._fitting(Block(names, rows), height)) < len(rows):
                count = math.ceil(len(rows) / math.ceil(len(rows) / count))  # in even parts
                yield [Block(names, rows[:count])]
                rows = rows[count:]
            page.append(Block(names, rows))
        yield page

    def _fitting(self, block: Block, height: float) -> int:
        """How many of its rows a page holds, but at least one."""
        counts = range(min(len(block.rows), int(height / LINE)), 1, -1)
        fits = (n for n in counts if self.height([Block(block.names, block.rows[:n])]) <= height)
        return next(fits, 1)

    def _width(self, column: Column) -> float:
        texts = {(line, cell.bold) for cell in column.cells for line in self.lines(cell)}
        body = max((width_of(line) * (BOLD if bold else 1) for line, bold in texts), default=0)
        return GAP + max([body + MARK * column.is_marked, *map(width_of, self.heading(column))])


def narrowed(grid: Grid, width: float, height: float) -> list[Grid]:
    """The grid in the fewest parts of that width, with its text wrapped no more than that needs."""
    ways = ((48, False), (32, False), (48, True), (32, True), (20, True))
    forms = [replace(grid, letters=letters, titled=titled) for letters, titled in ways]
    if whole := next((form for form in forms if form.width <= width), None):
        return [whole]

    def cost(parts: list[Grid]) -> tuple[bool, int]:
        is_too_wide = any(part.width > width for part in parts)
        return is_too_wide, sum(len(list(part.pages(height))) for part in parts)

    return min((form.split(width) for form in forms), key=cost)
