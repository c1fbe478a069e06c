"""Finds what is put into a container away from the place where it is written out."""

from collections.abc import Iterator

from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.model import Instance, Type, is_known
from smellscan.program.types.operations import element_type

_CONTAINERS = ("list", "set", "dict", "defaultdict")
_ADDING_ONE = ("append", "add", "insert")
_ADDING_MANY = ("extend", "update")
_REFERENCES = (v.Local, v.Outer, v.Attr)
_MAX_CALLS = 2


def later_items(program: Program, scope: Scope, value_id: Id) -> Iterator[Type]:
    """What else a value may be, if a container's first items or annotation gave its type."""
    is_test = scope.module.is_test
    for one in sources(scope, value_id):
        container = _taken_from(scope, scope.values[one])
        if not isinstance(scope.get(container, v.Value), _REFERENCES):
            continue
        kinds = [
            atom
            for atom in type_of(program, scope, container)
            if type(atom) is Instance and atom.cls.name in _CONTAINERS
        ]
        is_declared = not any(atom.exact for atom in kinds)
        for user, name in _users(program, scope, container) if kinds else ():
            for item in _added(program, user, name, _MAX_CALLS):
                # An annotation gives way only to what is seen, and not to a test's stand-in.
                if not is_declared or (is_known(item) and user.module.is_test <= is_test):
                    yield item


def _taken_from(scope: Scope, value: v.Value) -> Id:
    if type(value) is v.Call and (method := scope.get(value.func, v.Attr)):
        return method.base if method.name == "pop" else NONE
    if type(value) is v.Element:
        return value.iterable
    return value.base if type(value) is v.Subscript else NONE


def _users(program: Program, scope: Scope, container: Id) -> Iterator[tuple[Scope, str]]:
    """The scopes that may reach a container, each with a name that it goes by there."""
    for reference in dict.fromkeys((container, scope.origin(container))):
        value = scope.values[reference]
        if isinstance(value, _REFERENCES):
            is_own = type(value) is v.Local and scope.kind == "function"
            others = () if is_own else program.project.scopes_with("use:" + value.name)
            shared = () if is_own else (scope.module.scope,)
            yield from ((one, value.name) for one in (*scope.walk(), *shared, *others))


def _added(program: Program, scope: Scope, name: str, calls_left: int) -> Iterator[Type]:
    """What a scope adds to a container: itself, through an alias, or through a callee."""
    names, reads = {name}, set()
    for number, value in enumerate(scope.values):
        if isinstance(value, _REFERENCES) and value.name in names:
            reads.add(number)
        elif type(value) is v.Bound and value.value in reads:
            names.add(value.name.rpartition(".")[2])
    calls = {call.func: call for _, call in scope.calls()}
    for number, method in scope.each(scope.body.reads, v.Attr):
        if method.base in reads and method.name in (*_ADDING_ONE, *_ADDING_MANY):
            call = calls.get(number)
            given = type_of(program, scope, call.args[-1]) if call and call.args else ANY
            is_one = method.name in _ADDING_ONE
            yield given if is_one else element_type(evaluators(program)[1], given)
    for store in scope.body.stores:
        target = scope.get(store.target, v.Subscript)
        if target and target.base in reads and store.value != NONE:
            yield type_of(program, scope, store.value)
    for call_id, call in scope.calls() if calls_left else ():
        keywords = (one.value for _, one in scope.each(call.keywords, v.Keyword))
        if not reads.isdisjoint((*call.args, *keywords)):
            yield from _added_by_callees(program, scope, call_id, reads, calls_left - 1)


def _added_by_callees(
    program: Program, scope: Scope, call_id: Id, reads: set[Id], calls_left: int
) -> Iterator[Type]:
    for site in callees(program, scope, call_id):
        for number, argument in site.match().passed if site.callee.module.in_project else ():
            if argument in reads:
                name = site.callee.header.parameters[number].name
                for inner in site.callee.walk():
                    yield from _added(program, inner, name, calls_left)
