"""The imports that run when a module is loaded, kept whole in one index key.

The key is `loads:` and then each import. It therefore changes exactly when they do, and what is
worked out from it outlives every other edit of the file.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from smellscan.facts import values as v
from smellscan.facts.model import Body, Index, Within
from smellscan.facts.truth import joint_truth
from smellscan.facts.values import Id

_PREFIX = "loads:"
_ONLY_FOR_CHECKERS = frozenset({"TYPE_CHECKING", "MYPY"})


class Load(NamedTuple):
    """`import module`, or `from module import name` with `level` leading dots."""

    level: int
    module: str
    name: str


def loads_key(bodies: Sequence[Body]) -> str:
    """The key of a file."""
    loads = {f"{one.level},{one.module},{one.name}" for _, _, one in imports_on_load(bodies, 0)}
    return _PREFIX + " ".join(sorted(loads))


def read_loads(index: Index) -> tuple[str, list[Load]]:
    """The key in a file's index, and what it lists. Both are empty for a file without facts."""
    key = next((key for key in reversed(index) if key.startswith(_PREFIX)), "")  # added last
    parts = (one.split(",") for one in key.removeprefix(_PREFIX).split())
    return key, [Load(int(level), module, name) for level, module, name in parts]


def imports_on_load(
    bodies: Sequence[Body] | Mapping[int, Body], number: int
) -> Iterator[tuple[int, Id, v.Imported]]:
    """The imports that run with one body and the classes in it, each with its body's number."""
    body = bodies[number]
    for value_id in body.imports:
        value = body.values[value_id]
        if type(value) is not v.Imported or not _runs_on_load(body, value.context):
            continue
        if not value.lazy or _is_read_on_load(body, value_id + 1):
            yield number, value_id, value
    for definition in body.definitions:
        if definition.kind == "class" and _runs_on_load(
            body, body.values[definition.value].context
        ):
            yield from imports_on_load(bodies, definition.scope)


def _is_read_on_load(body: Body, bound: Id) -> bool:
    """Annotations do not count: their names are not read as locals."""
    return any(
        type(read) is v.Local and read.value == bound and _runs_on_load(body, read.context)
        for read in body.values[bound:]
    )


def _runs_on_load(body: Body, context_number: int) -> bool:
    while context_number:
        context = body.contexts[context_number]
        is_test = context.kind in (Within.TEST, Within.PASSED)
        if is_test and _truth_on_load(body, context.value) == (not context.holds):
            return False
        context_number = context.parent
    return True


def _truth_on_load(body: Body, test: Id) -> bool | None:
    value = body.values[test]
    if isinstance(value, (v.Local, v.Outer, v.Attr)):
        return False if value.name in _ONLY_FOR_CHECKERS else None
    if type(value) is v.Const:
        return bool(value.value)
    if type(value) is v.Unary or type(value) is v.Logical:
        return joint_truth(value, lambda operand: _truth_on_load(body, operand))
    if type(value) is v.Compare and value.ops == ["=="]:
        texts = (getattr(body.values[one], "value", None) for one in value.operands)
        return False if "__main__" in texts else None
    return None
