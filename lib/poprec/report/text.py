"""Keeping users' names and titles as plain text in LaTeX, Markdown, spreadsheets and labels."""

import re
import unicodedata

_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: "{" + char + "}" for char in "[]*`"},  # after \\ or ! these would be commands
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    **dict(
        zip(
            "ßøØæÆœŒłŁı",
            (rf"\{name}{{}}" for name in ["ss", "o", "O", "ae", "AE", "oe", "OE", "l", "L", "i"]),
            strict=True,
        )
    ),
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def latex(text: object) -> str:
    """Text that pdflatex sets with no package. A letter that it has no font for becomes U+4E2D."""

    def escape(char: str) -> str:
        base, *marks = list(unicodedata.normalize("NFD", char))
        if char in _LATEX:
            return _LATEX[char]
        if base.isascii() and base.isprintable() and set(marks) <= _ACCENTS.keys():
            for mark in marks:
                base = f"\\{_ACCENTS[mark]}{{{base}}}"
            return base
        return f"(U+{ord(char):04X})"

    return "".join(map(escape, unicodedata.normalize("NFC", _one_line(text))))


def markdown(text: object) -> str:
    """Also for Jupyter, where $ starts mathematics and HTML is live."""
    text = re.sub(r"[\\`*_\[\]|~#$]", r"\\\g<0>", _one_line(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def spreadsheet(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    is_formula = isinstance(value, str) and re.match(r"\s*[-+=@]", value)
    return f"'{value}" if is_formula else value


def label(text: object) -> str:
    """matplotlib reads $...$ as mathematics."""
    return _one_line(text).replace("$", r"\$")


def _one_line(text: object) -> str:
    return " ".join(str(text).split())


def key(text: str) -> str:
    """A LaTeX label or a file name."""
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text).strip("-")[:40]
