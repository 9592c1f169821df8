"""Captions, and users' names and titles, as plain text in LaTeX, Markdown and spreadsheets."""

import re
import unicodedata
from html import escape
from itertools import accumulate

from pylatexenc.latexencode import unicode_to_latex

MOST_CAPTION_WORDS = 50

_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\bvs\.) (?![a-z\d(])")  # not in "Fig. 1" or "e.g. a"
_OWN_RULES = {
    **{char: "{" + char + "}" for char in "[]*`"},  # after \\ or ! these would be commands
    "±": r"$\pm$",
    "−": "$-$",
    "†": r"$\dagger$",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
# What pdflatex sets with no package: Latin but for a few letters, Greek, and common signs.
_HAS_FONT = re.compile(r"(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲų])[ -~¡-žΑ-ΡΣ-Ωα-ω–—‘’“”…†−≤≥≈→€]")


def caption_and_note(text: str) -> tuple[str, str]:
    """The caption is the first paragraph, as far as its sentences fit. The rest is the note."""
    paragraph, _, later = text.strip().partition("\n\n")
    caption, rest = sentences_within(paragraph, MOST_CAPTION_WORDS)
    if rest and not caption:
        words = rest.split()
        caption = " ".join(words[:MOST_CAPTION_WORDS]) + "…"
        rest = "…" + " ".join(words[MOST_CAPTION_WORDS:])
    return caption, one_line(f"{rest} {later}")


def sentences_within(text: str, words: int) -> tuple[str, str]:
    """The first sentences, with at most so many words in all, and the other sentences."""
    sentences = _SENTENCE_END.split(one_line(text))
    count = sum(total <= words for total in accumulate(len(each.split()) for each in sentences))
    return " ".join(sentences[:count]), " ".join(sentences[count:])


def html(text: str) -> tuple[str, str]:
    """A caption and its note, as paragraphs."""
    caption, note = map(escape, caption_and_note(text))
    return f"<p>{caption}</p>", f"<p><small>{note}</small></p>" if note else ""


def latex(text: object) -> str:
    """Text that pdflatex sets with no package. A letter that it has no font for becomes U+4E2D."""
    return "".join(
        _OWN_RULES.get(char) or unicode_to_latex(char, unknown_char_warning=False)
        for char in printable(text)
    )


def printable(text: object) -> str:
    letters = unicodedata.normalize("NFC", one_line(text))
    return "".join(char if _HAS_FONT.match(char) else code_point(char) for char in letters)


def markdown(text: object) -> str:
    """Also for Jupyter, where $ starts mathematics and HTML is live."""
    text = re.sub(r"[\\`*_\[\]|~#$]", r"\\\g<0>", one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    is_formula = isinstance(value, str) and re.match(r"\s*[-+=@]", value)
    return f"'{value}" if is_formula else value


def code_point(char: str) -> str:
    return f"(U+{ord(char):04X})"


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def key(text: str) -> str:
    """A LaTeX label or a file name."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-")[:40]
