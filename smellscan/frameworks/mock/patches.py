"""The replacements made by `patch`, `mocker.patch` and `monkeypatch.setattr`."""

import re
from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.dataflow.effects_table import spelled_name
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

SPELLINGS = ("patch", "object", "multiple", "setattr")
_PATCHER = regex(r"(?:mock|mocker)\.patch(?:\.object|\.multiple)?$|monkeypatch\.setattr$")


class Patch(Struct, frozen=True):
    """`owner.name` is replaced. The `Id`s are values of `scope`."""

    scope: Scope
    id: Id  # the call
    owner: str  # the last name of the module, class or object
    name: str
    replacement: Id  # NONE for a new mock

    def covers(self, scope: Scope, value_id: Id) -> bool:
        """Whether it is in force where a test evaluates a value."""
        statement = self.scope.statement_of(self.id)
        is_block = self.scope.body.statements[statement].kind == "with"
        if scope is not self.scope:
            return not is_block or bool(self.scope.body.yields)
        return value_id > self.id and (not is_block or value_id in scope.value_range(statement))


def is_patching(program: Program, scope: Scope, call: v.Call) -> bool:
    """Whether a call is to one of the functions that patch."""
    if spelled_name(scope, call) not in SPELLINGS:
        return False
    if _PATCHER.search(scope.path(call.func)):
        return True
    return any(map(_PATCHER.search, dotted_names(program, scope, call.func)))


@query(on_cycle=())
def patches_in(program: Program, function: Scope) -> tuple[Patch, ...]:
    """The patches in a function's body."""
    return tuple(one for call in function.calls() for one in _patches(program, function, *call))


def patches_on(program: Program, function: Scope) -> Iterator[Patch]:
    """The patches that decorate a function or its class, in the order that they pass mocks."""
    for decorated in filter(None, (function, function.owner)):
        for call in decorated.outer.each(decorated.header.decorators[::-1], v.Call):
            yield from _patches(program, decorated.outer, *call)


def _patches(program: Program, scope: Scope, call_id: Id, call: v.Call) -> Iterator[Patch]:
    if not call.args or not is_patching(program, scope, call):
        return
    target = _target(scope, call.args[0])
    if spelled_name(scope, call) == "multiple":
        for _, keyword in scope.each(call.keywords, v.Keyword):
            yield Patch(scope, call_id, target[-1], keyword.name, keyword.value)
    elif len(target) > 1 and spelled_name(scope, call) != "object":
        yield Patch(scope, call_id, target[-2], target[-1], scope.argument(call, 1, "new"))
    else:
        name = str(scope.literal(scope.argument(call, 1, "attribute")))
        replacement = scope.argument(call, 1 if spelled_name(scope, call) == "patch" else 2, "new")
        yield Patch(scope, call_id, target[-1], name, replacement)


def _target(scope: Scope, value_id: Id) -> list[str]:
    """The parts of a dotted string, or the last name of an object."""
    text = scope.literal(value_id)
    if isinstance(text, str):
        return text.split(".")
    if own := re.fullmatch(r"""f["']\{__name__\}\.(\w+)["']""", scope.source(value_id)):
        return [scope.module.name.rpartition(".")[2], own[1]]
    return [scope.last_name(value_id)]
