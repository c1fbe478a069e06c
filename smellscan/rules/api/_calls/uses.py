"""How a function uses one of its parameters: what depends on it, and what may leave a dict."""

from msgspec import Struct

from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.names.resolution import source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_READING_METHODS = frozenset({"get", "items", "keys", "values", "copy", "__contains__"})
_READING_FUNCTIONS = frozenset(
    """all any bool copy debug deepcopy dict dumps enumerate error format frozenset hash info
    isinstance iter join len list print repr set sorted str tuple update warning""".split()  # noqa: SIM905
)
_MAX_HELPER_DEPTH = 2


class DictChanges(Struct, frozen=True):
    """What a function may do to a dict that it is given."""

    removed: frozenset[str] = frozenset()
    removes_computed: bool = False  # a key that is not written out
    adds: bool = False
    adds_computed: bool = False
    escapes: bool = False  # to somewhere that could do anything

    def __or__(self, other: "DictChanges") -> "DictChanges":
        return DictChanges(
            self.removed | other.removed,
            self.removes_computed or other.removes_computed,
            self.adds or other.adds,
            self.adds_computed or other.adds_computed,
            self.escapes or other.escapes,
        )


_UNCHANGED = DictChanges()
_ESCAPES = DictChanges(escapes=True)


def inputs(value: v.Value) -> list[Id]:
    """The values that one is computed from: its operands, and what reaches it through names."""
    reaching: list[Id] = []
    if isinstance(value, (v.Bound, v.Local, v.Tested)):
        reaching = [value.value]
    elif type(value) is v.Attr:
        reaching = [value.refined]
    elif type(value) is v.OneOf:
        reaching = value.options
    elif type(value) is v.Comprehension:
        reaching = value.loops
    return operands(value) + [one for one in reaching if one != NONE]


@query(on_cycle=frozenset())
def dependents(
    program: Program, scope: Scope, seeds: frozenset[Id], is_dict: bool
) -> frozenset[Id]:
    """The values computed from some others. A dict's entry under a written key does not count."""
    users = _users(program, scope)
    found, pending = set(seeds), list(seeds)
    while pending:
        for user in users.get(pending.pop(), ()):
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


@query(on_cycle=_ESCAPES)
def dict_changes(program: Program, function: Scope, name: str, depth: int) -> DictChanges:
    """What may happen to the dict in a parameter, or to a copy of it, anywhere in a function."""
    changes, names = _UNCHANGED, {name}
    for scope in function.walk():
        users = _users(program, scope)
        stored = {store.value for store in scope.body.stores}
        for number, value in enumerate(scope.values):
            if type(value) is v.Bound and _may_be_copy(scope, value.value, names):
                names.add(value.name)
            elif isinstance(value, (v.Local, v.Outer)) and value.name in names:
                if number in stored:
                    return _ESCAPES
                for user in users.get(number, ()):
                    changes |= _change(program, scope, number, user, depth)
    return changes


@query(on_cycle={})
def _users(program: Program, scope: Scope) -> dict[Id, list[Id]]:
    users: dict[Id, list[Id]] = {}
    for number, value in enumerate(scope.values):
        for operand in inputs(value):
            users.setdefault(operand, []).append(number)
    return users


def _is_one_entry(scope: Scope, value_id: Id) -> bool:
    value = scope.values[value_id]
    if type(value) is v.Call and scope.last_name(value.func) in ("get", "pop", "setdefault"):
        return bool(value.args) and isinstance(scope.literal(value.args[0]), str)
    if type(value) is v.Compare and value.ops in (["in"], ["not in"]):
        return isinstance(scope.literal(value.operands[0]), str)
    return type(value) is v.Subscript and isinstance(scope.literal(value.index), str)


def _may_be_copy(scope: Scope, value_id: Id, names: set[str]) -> bool:
    value = scope.get(value_id, v.Value)
    if isinstance(value, (v.Local, v.Outer)):
        return value.name in names
    if type(value) is v.Call:
        method = scope.get(value.func, v.Attr)
        is_copy = scope.last_name(value.func) in ("dict", "copy", "deepcopy", "set", "list", "keys")
        parts = [*value.args, *value.keywords, method.base if method else NONE]
        return is_copy and any(_may_be_copy(scope, one, names) for one in parts)
    is_wrapping = isinstance(value, (v.DictDisplay, v.Keyword, v.Binary, v.Logical, v.Choice))
    parts = list(inputs(value)) if value and is_wrapping else []
    return any(_may_be_copy(scope, one, names) for one in parts)


def _change(program: Program, scope: Scope, read: Id, user_id: Id, depth: int) -> DictChanges:
    user = scope.values[user_id]
    if type(user) is v.Attr:
        if user.name in _READING_METHODS:
            return _UNCHANGED
        call = next((one for _, one in scope.calls() if one.func == user_id), None)
        key = call.args[0] if call and call.args else NONE
        if user.name in ("update", "setdefault"):
            return _addition(scope, key)
        return _removal(scope, key) if user.name == "pop" and key != NONE else _ESCAPES
    if type(user) is v.Subscript and user.base == read:
        store = next((one for one in scope.body.stores if one.target == user_id), None)
        if store is None:
            return _UNCHANGED
        return _removal(scope, user.index) if store.value == NONE else _addition(scope, user.index)
    if type(user) is v.Keyword and user.name:
        user_id = next((n for n, one in scope.calls() if user_id in one.keywords), NONE)
    elif type(user) is not v.Call:
        return _UNCHANGED
    if scope.last_name(user_id) in _READING_FUNCTIONS:
        is_helper = scope.last_name(user_id) == "update" and scope.receiver
        call = scope.get(user_id, v.Call)
        if not (is_helper and call and scope.path(call.func).startswith("self.update")):
            return _UNCHANGED
    return _in_helper(program, scope, user_id, read, depth)


def _addition(scope: Scope, key: Id) -> DictChanges:
    return DictChanges(adds=True, adds_computed=not isinstance(scope.literal(key), str))


def _removal(scope: Scope, key: Id) -> DictChanges:
    element = scope.get(scope.origin(key), v.Element)
    listed = scope.get(scope.origin(element.iterable), v.Display) if element else None
    keys = [scope.literal(one) for one in (listed.items if listed else [key])]
    names = frozenset(one for one in keys if isinstance(one, str))
    return DictChanges(names, removes_computed=len(names) < len(keys))


def _in_helper(program: Program, scope: Scope, call_id: Id, read: Id, depth: int) -> DictChanges:
    sites = (
        callees(program, scope, call_id) if call_id != NONE and depth < _MAX_HELPER_DEPTH else []
    )
    changes = _UNCHANGED if sites else _ESCAPES
    for site in sites:
        number = next((n for n, argument in site.match().passed if argument == read), None)
        helper = site.callee
        if helper.module.is_stub:
            helper = (*source_twins(program, helper), helper)[0]
        parameters = site.callee.header.parameters
        name = parameters[number].name if number is not None else ""
        is_plain = number is not None and parameters[number].kind.name[:3] != "VAR"
        if helper.module.is_stub or not is_plain or name not in helper.body.bindings:
            return _ESCAPES
        found = dict_changes(program, helper, name, depth + 1)
        changes |= found | DictChanges(adds_computed=found.adds)
    return changes
