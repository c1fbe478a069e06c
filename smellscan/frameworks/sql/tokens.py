"""Splits SQL of any dialect into tokens. That is enough for DDL and placeholders, and is quick."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.core.patterns import regex

HOLE = "\u01c2"  # stands for `WILDCARD` before a parser, which takes it for a letter
_TOKEN = regex(
    r"""(?sx)
      (?P<comment> --[^\n]* | /\*.*?(?:\*/|\Z) )
    | (?P<string> (?:\b[EeNnXxBb])?'(?:[^']++|'')*+' )
    | (?P<quoted> "(?:[^"]++|"")*+" | `[^`]*` | (?<![\w\])])\[[^\W\d][\w ]*\] )
    | (?P<placeholder> \?\d* | %s | %\(\w+\)s | (?<![:\w])[:@$]\w+ )
    | (?P<word> [\w\0][\w\0$]* )
    | (?P<mark> :: | \S )
    """
)


class Token(NamedTuple):
    """A word holds `WILDCARD` where the text has a hole."""

    kind: str  # "string", "quoted", "placeholder", "word" or "mark"
    text: str
    start: int

    @property
    def end(self) -> int:
        """The offset just after it."""
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        """The text in lower case. What is quoted keeps its quotes, and so is no keyword."""
        return self.text.lower()

    @property
    def name(self) -> str:
        """What it would name, in lower case."""
        return self.word[1:-1] if self.kind in ("quoted", "string") else self.word


def tokens(text: str, start: int = 0) -> Iterator[Token]:
    """All but the comments."""
    for found in _TOKEN.finditer(text, start):
        if found.lastgroup != "comment":
            yield Token(found.lastgroup or "", found[0], found.start())


def statements(text: str) -> Iterator[list[Token]]:
    """The tokens between semicolons."""
    current: list[Token] = []
    for token in tokens(text):
        if token.text != ";":
            current.append(token)
        elif current:
            yield current
            current = []
    if current:
        yield current
