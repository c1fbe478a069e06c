"""Finds the items of an argument list that a shell, here or on another machine, will read."""

import re
from collections.abc import Iterator

from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.lists import list_items
from smellscan.dataflow.writes.parts import ITERATED, Place
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.model import Hole, TextMove
from smellscan.rules.security._taint.tables import Shell
from smellscan.rules.security._taint.templates import sketch

_MAX_DEPTH = 4


def script_moves(program: Program, scope: Scope, value_id: Id) -> tuple[Move, ...] | None:
    """The scripts in an argument list; None if the list is not written out here."""
    if not isinstance(scope.values[scope.origin(value_id)], (v.Display, v.Binary, v.Choice)):
        return None
    items = _items(program, scope, value_id, _MAX_DEPTH)
    return None if items is None else scripts_among(program, (scope, value_id), items)


def scripts_among(program: Program, whole: Place, items: list[Place]) -> tuple[Move, ...]:
    """What follows `sh -c`, and what follows the host of `ssh`."""
    table = program.knowledge.load(Shell)
    words = [sketch(program, *place) for place in items]
    found: list[Move] = []
    has_shell = False
    for position, word in enumerate(words):
        name = re.split(r"[/\\]", word)[-1].removesuffix(".exe")
        if name in table.remote_shells:
            start = _after_host(words, position + 1, table.remote_shells[name])
            return (*found, *_remote(whole, items[start:], words[start:]))
        if has_shell and re.fullmatch(table.script_flag, words[position - 1]):
            found.append(Move(*items[position]))
        is_option = word.startswith(("-", "/")) and len(word) < 20
        has_shell = name in table.shells or (has_shell and is_option)
    return tuple(found)


def _items(program: Program, scope: Scope, value_id: Id, depth: int) -> list[Place] | None:
    """A list's items, with those of the constants and helpers that it is put together from."""
    value = scope.get(scope.origin(value_id), v.Value) if depth else None
    if type(value) is v.Binary and value.op == "+" and not list_items(program, scope, value_id):
        left, right = (
            _items(program, scope, side, depth - 1) for side in (value.left, value.right)
        )
        return (left or []) + (right or []) or None
    if isinstance(value, (v.Outer, v.Attr, v.Call)):
        route = origins(Flows(program), scope, scope.origin(value_id)).route
        lists = (
            move for move in route if not move.path and list_items(program, move.scope, move.id)
        )
        nearest = next(lists, None)
        return _items(program, nearest.scope, nearest.id, depth - 1) if nearest else None
    own = list_items(program, scope, value_id) if value else None
    if own is None:
        return None
    found: list[Place] = []
    for word in own.ids:
        star = scope.get(word, v.Starred)
        found += (star and _items(program, scope, star.value, depth - 1)) or [(scope, word)]
    return found


def _after_host(words: list[str], position: int, valued: str) -> int:
    while position < len(words) and words[position].startswith("-"):
        word = words[position]
        position += 2 if word[1:].isalpha() and word[-1] in valued else 1
    return position + 1


def _remote(whole: Place, items: list[Place], words: list[str]) -> Iterator[Move]:
    """ssh joins its arguments with spaces and hands them to a shell."""
    for position, (scope, word) in enumerate(items):
        before = "".join(text + " " for text in words[:position])
        is_lead = not before.strip(WILDCARD + " ")
        builder = whole[1] if scope is whole[0] else word
        hole = None if is_lead else Hole(builder, before, "", before)
        yield TextMove(scope, word, (ITERATED,) if scope.get(word, v.Starred) else (), hole=hole)
