"""Where the comments of a file are, in Python, templates and SQL, and which lines each is about."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from smellscan.core.patterns import regex
from smellscan.engine.sources.listing import is_python

# Nothing runs on past the next opener, so one that is never closed costs little and hides nothing.
_TEMPLATE = (
    r"\{#[-+]?(?P<template>(?:(?!\{#).)*?)[-+]?#\}"
    r"|\{%[-+]?\s*(?P<block>blocktrans(?:late)?|trans|raw|verbatim)\b"
    r"""(?:(?!\{%).|\{%[-+]?\s*plural)*?\{%[-+]?\s*end(?P=block)\s*[-+]?%\}"""
    r"|\{%(?:(?!\{%).)*?%\}|\{\{(?:(?!\{[{%#]).)*?\}\}"
)
_MARKUP_TOKEN = regex(rf"(?s){_TEMPLATE}|<!--(?P<own>(?:(?!<!--).)*?)-->")
_SQL_TOKEN = regex(
    rf"(?s){_TEMPLATE}|--(?P<own>[^\n]*)|/\*(?P<enclosed>(?:(?!/\*).)*?)\*/|'[^']*'|\"[^\"\n]*\""
)
_BODIES = ("template", "own", "enclosed")


class Comment(NamedTuple):
    """One comment, or the first line of one. Columns count from 0."""

    line: int
    start: int
    end: int
    text: str  # without what opens and closes it
    first_line: int
    last_line: int


def python_comments(lines: Sequence[str]) -> list[tuple[int, int, int, int]]:
    """Each comment's line and column, and the first and last line that it covers.

    One on the first or last line of a statement covers all of it: formatters put it there.
    """
    import tokenize

    layout = (tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
    found: list[tuple[int, int, int, int]] = []
    pending: list[tuple[int, int]] = []
    first = 0
    try:
        for token in tokenize.generate_tokens((line + "\n" for line in lines).__next__):
            if token.type == tokenize.COMMENT:
                pending.append(token.start)
            elif token.type == tokenize.NEWLINE:
                ends = (first, token.start[0])
                found += [(at, col, *(ends if at in ends else (at, at))) for at, col in pending]
                pending, first = [], 0
            elif not first and token.type not in layout:
                first = token.start[0]
    except (SyntaxError, tokenize.TokenError, ValueError):
        return [(at, 0, at, at) for at in range(1, len(lines) + 1)]
    return found + [(at, col, at, at) for at, col in pending]


def input_comments(path: str, lines: Sequence[str]) -> Iterator[Comment]:
    """Those of a template or of SQL. One that stands alone also covers the line after it.

    A tag or a string can hold no comment, so to cover a line of one is to cover them all.
    """
    tokens = list(_tokens(path, lines))
    runs = _runs(tokens)
    for line, start, last, end, text in tokens:
        if text is not None:
            is_alone = not (lines[line - 1][:start].strip() or lines[last - 1][end:].strip())
            after = last + is_alone
            covered = runs.get(line, [line])[0], runs.get(after, [after])[-1]
            end = end if last == line else len(lines[line - 1])
            yield Comment(line, start, end, text, *covered)


def line_for_comment(path: str, lines: Sequence[str], line: int) -> int:
    """`line`, unless a comment cannot go at its end; then the last of its statement or tag."""
    if not is_python(path, lines[0]):
        return _runs(list(_tokens(path, lines))).get(line, [line])[-1]
    import tokenize

    try:
        for token in tokenize.generate_tokens((text + "\n" for text in lines).__next__):
            ends_line = token.type == tokenize.NL and token.start[0] == line
            if ends_line or (token.type == tokenize.NEWLINE and token.start[0] >= line):
                return token.start[0]
    except (SyntaxError, tokenize.TokenError):
        return line
    return line


def as_comment(text: str, path: str, first_line: str = "") -> str:
    """In a template it is the template's own kind, which is not sent to a browser."""
    if is_python(path, first_line) or "." not in path.rpartition("/")[2]:
        return f"# {text}"
    return f"-- {text}" if _is_sql(path) else f"{{# {text} #}}"


class _Token(NamedTuple):
    line: int
    start: int
    last_line: int
    end: int
    comment: str | None


def _is_sql(path: str) -> bool:
    return "sql" in path.rpartition("/")[2].split(".")[1:]


def _tokens(path: str, lines: Sequence[str]) -> Iterator[_Token]:
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    for match in (_SQL_TOKEN if _is_sql(path) else _MARKUP_TOKEN).finditer("\n".join(lines)):
        line, last = bisect_right(starts, match.start()), bisect_right(starts, match.end() - 1)
        text = match[match.lastgroup] if match.lastgroup in _BODIES else None
        yield _Token(
            line, match.start() - starts[line - 1], last, match.end() - starts[last - 1], text
        )


def _runs(tokens: Sequence[_Token]) -> dict[int, list[int]]:
    """For each line that a token of several lines touches, all the lines that are so joined."""
    runs: dict[int, list[int]] = {}
    for token in tokens:
        for line in range(token.line, token.last_line):
            runs[line + 1] = runs.setdefault(line, [line])
            runs[line].append(line + 1)
    return runs
