"""What a value is computed from, within its scope."""

from collections.abc import Callable, Iterable, Iterator

from smellscan.dataflow.uses import operands
from smellscan.dataflow.writes.plain import plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

GROWING = frozenset({"append", "extend", "insert", "add", "update", "setdefault", "appendleft"})


def inflows(value: v.Value) -> list[Id]:
    """`operands`, with the bindings behind names. The test of a Choice only selects."""
    if type(value) is v.Local or type(value) is v.Bound or type(value) is v.Tested:
        found = [value.value]
    elif type(value) is v.Const or type(value) is v.Outer or type(value) is v.Param:
        return []
    elif type(value) is v.Attr or type(value) is v.Subscript:
        found = operands(value)
        found.append(value.refined)
    elif type(value) is v.Comprehension:
        found = operands(value) + value.loops
    elif type(value) is v.Formatted:
        found = [value.value, value.spec]
    elif type(value) is v.Choice:
        found = [value.when_true, value.when_false]
    else:
        return value.options if type(value) is v.OneOf else operands(value)
    return [one for one in found if one != NONE] if NONE in found else found


def sources(scope: Scope, *starts: Id, parts: Callable[[v.Value], list[Id]] = inflows) -> list[Id]:
    """Some values and all that flows into them, or only into some `parts`, in their order."""
    found = {one for one in starts if one != NONE}
    pending = list(found)
    while pending:
        for operand in parts(scope.values[pending.pop()]):
            if operand not in found:
                found.add(operand)
                pending.append(operand)
    return sorted(found)


def filled_sources(scope: Scope, *starts: Id) -> list[Id]:
    """`sources`, with what the scope puts into the local containers among them."""
    fillings = list(_fillings(scope))
    found = sources(scope, *starts)
    while True:
        names = {local.name for _, local in scope.each(found, v.Local)}
        if scope.receiver:
            names.discard(scope.header.parameters[0].name)
        added = [one for name, ids in fillings if name in names for one in ids]
        fillings = [one for one in fillings if one[0] not in names]
        if not added:
            return found
        found = sources(scope, *found, *added)


def words_in(scope: Scope, ids: Iterable[Id]) -> str:
    """The names and string literals among some values, joined by spaces."""
    words = []
    for one in ids:
        value = scope.values[one]
        word = value.value if type(value) is v.Const else getattr(value, "name", None)
        if isinstance(word, str):
            words.append(word)
    return " ".join(words)


def _fillings(scope: Scope) -> Iterator[tuple[str, list[Id]]]:
    for write in plain_writes(scope):
        if write.method in GROWING or not write.method:
            key = NONE if write.key == write.at else write.key
            yield _root_name(scope, write.holder), [key, write.value]


def _root_name(scope: Scope, value_id: Id) -> str:
    value = scope.values[value_id]
    while isinstance(value, (v.Attr, v.Subscript)):
        value = scope.values[value.base]
    return value.name if type(value) is v.Local else ""


@query(on_cycle={})
def users(program: Program, scope: Scope) -> dict[Id, list[Id]]:
    """For each value, those that it is an operand of or flows into."""
    found: dict[Id, list[Id]] = {}
    for user, value in enumerate(scope.values):
        if type(value) is v.Const or type(value) is v.Outer:
            continue
        parts = inflows(value)
        if type(value) is v.Choice:
            parts.append(value.test)
        for operand in set(parts) if len(parts) > 1 else parts:
            found.setdefault(operand, []).append(user)
    return found
