"""Finds the comments in a file's text. Few files are asked for theirs, so they are not stored."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.core.patterns import regex

# Q stands for either quote. From Python 3.12, a field of an f-string may hold the string's own.
_STRING = (
    r"QQQ(?:[^Q\\]++|\\.|Q(?!QQ))*+QQQ"
    r"|Q(?<=[fFtT]Q)(?:[^Q\\{\n]++|\\.|\{\{|\{[^{}\n]*+\}|\{)*+Q"
    r"|Q(?:[^Q\\\n]++|\\.)*+Q"
)
_STRING_OR_COMMENT = regex(
    "|".join([r"(?s)#[^\n]*", *(_STRING.replace("Q", quote) for quote in "\"'")])
)


class Comment(NamedTuple):
    """One comment. Lines count from 1 and columns from 0."""

    line: int
    col: int
    end_col: int
    text: str  # without the `#` and the space around it


def find_comments(text: str) -> Iterator[Comment]:
    """The comments of valid Python, in order. A `#` in a string starts none."""
    line, counted = 1, 0
    for match in _STRING_OR_COMMENT.finditer(text):
        if text[start := match.start()] == "#":
            line += text.count("\n", counted, start)
            counted, col = start, start - text.rfind("\n", 0, start) - 1
            yield Comment(line, col, col + len(match[0].rstrip()), match[0][1:].strip())
