"""Finds the items of an argument list that a shell, here or on another machine, will read."""

import re
from collections.abc import Iterator

from smellscan.analysis.flow.model import ITERATED, UNKNOWN_TEXT, Hole, Move
from smellscan.analysis.flow.tables import Shell
from smellscan.analysis.flow.templates import sketch
from smellscan.analysis.flow.writes import list_items
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.scope import Scope


def script_moves(program: Program, scope: Scope, value_id: Id) -> tuple[Move, ...] | None:
    """The scripts in an argument list; None if the list is not written out here."""
    items = list_items(program, scope, value_id)
    return None if items is None else scripts_among(program, scope, value_id, items.ids)


def scripts_among(
    program: Program, scope: Scope, whole: Id, items: tuple[Id, ...]
) -> tuple[Move, ...]:
    """What follows `sh -c`, and what follows the host of `ssh`."""
    table = program.knowledge.load(Shell)
    words = [sketch(program, scope, one) for one in items]
    found: list[Move] = []
    has_shell = False
    for position, word in enumerate(words):
        name = re.split(r"[/\\]", word)[-1].removesuffix(".exe")
        if name in table.remote_shells:
            start = _after_host(words, position + 1, table.remote_shells[name])
            return (*found, *_remote(scope, whole, items[start:], words[start:]))
        if has_shell and re.fullmatch(table.script_flag, words[position - 1]):
            found.append(Move(scope, items[position]))
        is_option = word.startswith(("-", "/")) and len(word) < 20
        has_shell = name in table.shells or (has_shell and is_option)
    return tuple(found)


def _after_host(words: list[str], position: int, valued: str) -> int:
    while position < len(words) and words[position].startswith("-"):
        word = words[position]
        position += 2 if word[1:].isalpha() and word[-1] in valued else 1
    return position + 1


def _remote(scope: Scope, whole: Id, items: tuple[Id, ...], words: list[str]) -> Iterator[Move]:
    """ssh joins its arguments with spaces and hands them to a shell."""
    for position, one in enumerate(items):
        before = "".join(word + " " for word in words[:position])
        is_lead = not before.strip(UNKNOWN_TEXT + " ")
        hole = None if is_lead else Hole(whole, before, "", before)
        yield Move(scope, one, (ITERATED,) if scope.get(one, v.Starred) else (), hole=hole)
