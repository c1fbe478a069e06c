"""Places whose guards leave no value for a local that they compare with literals."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

from smellscan.dataflow.conditions.atoms import guards_at
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_AFFIRMS = {"==": True, "is": True, "in": True, "!=": False, "is not": False, "not in": False}
_MAX_DEPTH = 8


class _Range(NamedTuple):
    """The literals that a local may be or, if it is open, those that it may not."""

    literals: frozenset[object]
    is_open: bool

    def opposite(self) -> "_Range":
        return _Range(self.literals, not self.is_open)

    def both(self, other: "_Range") -> "_Range":
        if self.is_open and other.is_open:
            return _Range(self.literals | other.literals, True)
        closed, rest = (other, self) if self.is_open else (self, other)
        kept = (one for one in closed.literals if (one in rest.literals) != rest.is_open)
        return _Range(frozenset(kept), False)

    def either(self, other: "_Range") -> "_Range":
        return self.opposite().both(other.opposite()).opposite()


_Ranges = dict[tuple[object, ...], _Range]  # by the local's bindings, and the kind of comparison
_NOTHING = _Range(frozenset(), False)


def is_contradicted(program: Program, scope: Scope, item: v.Value) -> bool:
    """Whether the tests that lead to a value cannot all hold."""
    guards = guards_at(program, scope, item) if _compares(program, scope) else ()
    own = (_ranges(scope, guard.test, guard.holds, 0) for guard in guards if guard.scope is scope)
    return _NOTHING in _all_of(own).values()


@query(on_cycle=False)
def _compares(program: Program, scope: Scope) -> bool:
    return any(compare.ops[0] in _AFFIRMS for _, compare in scope.every(v.Compare))


def _all_of(parts: Iterable[_Ranges]) -> _Ranges:
    found: _Ranges = {}
    for part in parts:
        for key, one in part.items():
            found[key] = found[key].both(one) if key in found else one
    return found


def _ranges(scope: Scope, test: Id, holds: bool, depth: int) -> _Ranges:
    """What an outcome says of each local, also through a flag."""
    value = scope.get(scope.origin(test), v.Value) if depth < _MAX_DEPTH else None
    if type(value) is v.Unary and value.op == "not":
        return _ranges(scope, value.operand, not holds, depth + 1)
    if type(value) is v.Logical:
        parts = [_ranges(scope, operand, holds, depth + 1) for operand in value.operands]
        if (value.op == "and") == holds:
            return _all_of(parts)
        shared = (key for key in parts[0] if all(key in part for part in parts))
        return {key: reduce(_Range.either, (part[key] for part in parts)) for key in shared}
    if type(value) is not v.Compare or len(value.ops) > 1 or value.ops[0] not in _AFFIRMS:
        return {}
    op, (left, right) = value.ops[0], value.operands
    local, listed = scope.get(left, v.Local), scope.get(right, v.Display)
    written = [right] if not op.endswith("in") else listed.items if listed else []
    literals = [literal.value for _, literal in scope.each(written, v.Const)]
    if local is None or not literals or len(literals) < len(written):
        return {}
    is_identity = op.startswith("is")  # `1 == True`, and yet they are two
    allowed = frozenset(map(repr, literals) if is_identity else literals)
    key = local.name, is_identity, *scope.reaching(local.value)
    return {key: _Range(allowed, is_open=holds != _AFFIRMS[op])}
