"""Judges regular expressions that are used to check or clean text."""

import re

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.templates import sketch

_CLASS = regex(r"\[\^?\]?(?:\\.|[^\]])*\]")
_ADMITS_SYNTAX = regex(r"""\[\^|\\[SWD]|['";`]|[ !]-[~z]""")
_ALL_BUT = regex(r"(?:\[\^(?P<kept>.+)\]|\\[WD])[+*]?")


def pattern_and_subject(
    program: Program, scope: Scope, call: v.Call, position: int
) -> tuple[str, Id]:
    """For a call of `re`, or of a compiled pattern whose text is at `position`: both of them."""
    func = scope.get(call.func, v.Attr)
    if func is None or scope.path(func.base) in ("re", "regex"):
        pattern, position = scope.argument(call, 0, "pattern"), position + 1
    else:
        pattern = func.base
    return sketch(program, scope, pattern), scope.argument(call, position, "string")


def is_strict(pattern: str, method: str) -> bool:
    """Whether text that passes can hold no syntax. A pattern that cannot be read is trusted."""
    if pattern == WILDCARD:
        return True
    starts = method != "search" or pattern.startswith(("^", r"\A"))
    ends = method == "fullmatch" or pattern.rstrip().endswith(("$", r"\Z", r"\z"))
    has_wildcard = "." in re.sub(r"\\.", "", _CLASS.sub("", pattern))
    return starts and ends and not has_wildcard and not _ADMITS_SYNTAX.search(pattern)


def finds_all_syntax(pattern: str) -> bool:
    """Whether it matches every character but some harmless ones."""
    match = _ALL_BUT.fullmatch(pattern)
    return pattern == WILDCARD or bool(match and not _ADMITS_SYNTAX.search(match["kept"] or ""))
