"""How a function uses one of its parameters: what depends on it, and what may leave a dict."""

from msgspec import Struct

from smellscan.dataflow.evaluate import constants
from smellscan.dataflow.slices import inflows, users
from smellscan.dataflow.uses import operands
from smellscan.dataflow.writes.changes import variable_changes
from smellscan.dataflow.writes.plain import Action
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


class DictChanges(Struct, frozen=True):
    """What a function may do to a dict that it is given."""

    removed: frozenset[str] = frozenset()
    removes_computed: bool = False  # a key that is not written out
    adds: bool = False
    adds_computed: bool = False
    escapes: bool = False  # to somewhere that could do anything


def inputs(value: v.Value) -> list[Id]:
    """The values that one is computed from: its operands, and what reaches it through names."""
    return list(dict.fromkeys((*operands(value), *inflows(value))))


@query(on_cycle=frozenset())
def dependents(
    program: Program, scope: Scope, seeds: frozenset[Id], is_dict: bool
) -> frozenset[Id]:
    """The values computed from some others. A dict's entry under a written key does not count."""
    following = users(program, scope)
    found, pending = set(seeds), list(seeds)
    while pending:
        for user in following.get(pending.pop(), ()):
            if user not in found and not (is_dict and _is_one_entry(scope, user)):
                found.add(user)
                pending.append(user)
    return frozenset(found)


@query(on_cycle=frozenset())
def strings_in(program: Program, scope: Scope) -> frozenset[str]:
    """The string literals of a scope and of those nested in it."""
    return frozenset(
        value.value
        for inner in scope.walk()
        for value in inner.values
        if type(value) is v.Const and type(value.value) is str
    )


@query(on_cycle=DictChanges(escapes=True))
def keyword_changes(program: Program, function: Scope) -> DictChanges:
    """What may happen to a function's `**kwargs`, or to a copy of them."""
    found = variable_changes(program, function, function.header.parameters[-1].name, True)
    writes = [write for write in found.writes if not write.into]
    removed = [
        key
        for write in writes
        if write.action is Action.REMOVES
        for key in constants(program, write.scope, write.key)
    ]
    added = [write for write in writes if write.action in (Action.ADDS, Action.SPREADS)]
    own = set(function.walk())
    return DictChanges(
        frozenset(key for key in removed if isinstance(key, str)),
        not all(isinstance(key, str) for key in removed),
        bool(added),
        # Only the keys that the function itself writes out are among its strings.
        any(
            write.scope not in own or not isinstance(write.scope.literal(write.key), str)
            for write in added
        ),
        found.is_lost,
    )


def _is_one_entry(scope: Scope, value_id: Id) -> bool:
    value = scope.values[value_id]
    if type(value) is v.Call and scope.last_name(value.func) in ("get", "pop", "setdefault"):
        return bool(value.args) and isinstance(scope.literal(value.args[0]), str)
    if type(value) is v.Compare and value.ops in (["in"], ["not in"]):
        return isinstance(scope.literal(value.operands[0]), str)
    return type(value) is v.Subscript and isinstance(scope.literal(value.index), str)
