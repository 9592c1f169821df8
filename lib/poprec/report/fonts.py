"""Letters that the styles' fonts lack, and the width of text in LaTeX."""

import re
from dataclasses import replace
from functools import cache, lru_cache

from matplotlib import font_manager, ft2font

from poprec.report.text import code_point, one_line, printable

# The files of fonts for Chinese, Japanese and Korean, as found on Linux, macOS and Windows.
_CJK = re.compile(
    r"(NotoSansCJK.*|wqy-microhei|DroidSansFallback.*|Arial Unicode|msyh|malgun)\.(tt[cf]|otf)$"
)


@cache
def fallbacks() -> list[str]:
    """The installed fonts that stand in for a style's own, letter by letter."""
    # matplotlib's own list of fonts is cached, and lacks any that was installed later.
    paths = sorted(filter(_CJK.search, font_manager.findSystemFonts()))
    for path in paths:
        font_manager.fontManager.addfont(path)
    # Most of them have no bold, and matplotlib would warn of that at every title.
    known = font_manager.fontManager.ttflist
    known += [replace(font, weight=700) for font in known if font.fname in paths]
    names = (font_manager.get_font(path).family_name for path in paths)
    return ["DejaVu Sans", *dict.fromkeys(names)]


def label(text: object) -> str:
    """A user's text for matplotlib: never mathematics, and a letter's code rather than a box."""
    letters = (char if _can_draw(char) else code_point(char) for char in one_line(text))
    return "".join(letters).replace("$", r"\$")


def _can_draw(char: str) -> bool:
    fonts = (font_manager.get_font(font_manager.findfont(name)) for name in fallbacks())
    return char.isascii() or any(font.get_char_index(ord(char)) for font in fonts)


@lru_cache(4096)
def width_of(text: str) -> float:
    """In em of Computer Modern at 8 pt, which is wider than the fonts that publishers choose."""
    widths = _computer_modern()
    return sum(widths.get(char, 0.83) for char in printable(text))


@cache
def _computer_modern() -> dict[str, float]:
    font = ft2font.FT2Font(font_manager.findfont("cmr10"))
    font.set_size(8.5, 72)  # the letters of 8 pt are as wide as those of 10 pt are at 8.5
    advances = {chr(code): font.load_char(code).linearHoriAdvance for code in range(32, 127)}
    return {char: each / 2**16 / 8 for char, each in advances.items() if char not in "<>_|{}\\"}
