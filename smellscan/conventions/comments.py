"""The comments near a place."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from smellscan.core.location import Location
from smellscan.facts.comments import Comment
from smellscan.facts.model import Statement
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope


def comments_on(module: Module, first: int, last: int) -> Sequence[Comment]:
    """The comments from one line to another, both included."""
    if not any("#" in line for line in module.lines[max(first - 1, 0) : last]):
        return ()  # spares reading the whole file
    comments = module.comments
    return comments[bisect_left(comments, (first,)) : bisect_left(comments, (last + 1,))]


def comments_of(function: Scope) -> Sequence[Comment]:
    """Those in a function, on the line above it, and after its last statement."""
    lines, last = function.module.lines, function.header.end_line
    indent = " " * (function.outer.values[function.header.value].col + 1)
    while last < len(lines) and lines[last].startswith(indent):
        last += 1
    return comments_on(function.module, function.header.line - 1, last)


def remarks_in(scope: Scope) -> Iterator[tuple[Statement, str]]:
    """Assignments of one line, each with the comment after it or, outside functions, above it."""
    lines, is_local = scope.module.lines, scope.kind == "function"
    for statement in scope.body.statements:
        at = statement.line - 1
        if statement.kind not in ("assign", "annassign") or statement.end_line != statement.line:
            continue
        text = "".join(lines[at : at + 1])[statement.end_col :]
        if not (text or is_local):
            above = "".join(lines[max(at - 1, 0) : at])
            text = above if above.find("#") == statement.col else ""
        if text and (text := text.lstrip()).startswith("#"):
            yield statement, text[1:].partition("#")[0].strip(": ")


def joined(comments: Iterable[Comment]) -> str:
    """Comments as one text."""
    return " ".join(comment.text for comment in comments)


def comment_location(module: Module, comment: Comment) -> Location:
    """The range of a comment."""
    return Location(module.path, comment.line, comment.col + 1, comment.line, comment.end_col + 1)
