"""The places where a scope changes an object. `dataflow.writes` says what each one does."""

from collections.abc import Iterator

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

ADDING = ("append", "appendleft", "add", "insert", "put", "put_nowait", "write")
SPREADING = ("extend", "extendleft", "update", "writelines", "read_dict")
KEYED = ("setdefault", "set", "__setitem__")
REMOVING = ("pop", "popleft", "popitem", "remove", "discard", "clear", "__delitem__")
MUTATORS = frozenset((*ADDING, *SPREADING, *KEYED, *REMOVING, "sort", "reverse"))


def mutations(scope: Scope) -> Iterator[tuple[Id, Id, str, Id]]:
    """Each call, store's target or operation, its object, its method, and the last value given.

    The method of an operation is its operator, such as `+=`. That of a store or `del` is empty.
    """
    values = scope.values
    for call_id, call in scope.calls_among(MUTATORS):
        func = values[call.func]
        if type(func) is v.Attr:
            yield call_id, func.base, func.name, call.args[-1] if call.args else NONE
    for store in scope.body.stores:
        target = values[store.target]
        if type(target) is v.Subscript or type(target) is v.Attr:
            yield store.target, target.base, "", store.value
    for statement in scope.bare_body.statements:
        if statement.kind == "augassign":
            for at, update in scope.each(statement.operands[:1], v.Binary):
                yield at, update.left, update.op + "=", update.right
