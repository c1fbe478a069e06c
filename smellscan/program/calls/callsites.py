"""Which functions a call may reach, and which calls may reach a function."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.signatures import Match, match_arguments
from smellscan.program.names.resolution import defined_scopes, own_symbols
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, subclasses
from smellscan.program.types.members import declaring
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    is_known,
)


class CallSite(Struct, frozen=True):
    """One call, and one function that it may run."""

    scope: Scope  # the caller
    id: Id
    callee: Scope
    implicit: int  # 1 if `self` or `cls` is filled without an argument
    is_override: bool = False  # reached only if the receiver is of a subclass

    @property
    def call(self) -> v.Call:
        """The call."""
        call = self.scope.values[self.id]
        assert type(call) is v.Call
        return call

    def match(self) -> Match:
        """Where each argument goes. Parameter number N is value number N of the callee."""
        return match_arguments(self.scope, self.call, self.callee.header.parameters, self.implicit)


def sites_of_call(evaluator: Evaluator, scope: Scope, call_id: Id) -> list[CallSite]:
    """The functions that a call may run; for a class, its `__init__`."""
    call = scope.values[call_id]
    callee = evaluator.type_of(scope, call.func) if type(call) is v.Call else ()
    return [
        CallSite(scope, call_id, *target)
        for atom in callee
        for target in _targets(evaluator.program, atom)
    ]


@query(on_cycle=())
def sites_of_function(
    evaluator: Evaluator, function: Scope, with_tests: bool = True
) -> tuple[CallSite, ...]:
    """The project's calls that are seen to reach a function."""
    program, owner = evaluator.program, function.owner
    names = [function.name]
    sites: list[CallSite] = []
    if owner and function.name == "__init__":
        for cls in (owner, *subclasses(program, owner)):
            names.append(cls.name)
            if with_tests or not cls.module.is_test:
                sites += _sites_on_cls(evaluator, cls).get(function, ())
    for name in dict.fromkeys(alias for one in names for alias in spellings(program, one)):
        sites += _sites_spelled(evaluator, name, with_tests).get(function, ())
    return tuple(sites)


def unresolved_sites(
    evaluator: Evaluator, function: Scope, *, with_tests: bool = True
) -> Iterator[CallSite]:
    """Calls of a method's name on values of unknown type, which may reach it too."""
    if function.owner is None or function.name == "__init__":
        return
    for name in spellings(evaluator.program, function.name):
        for scope, call_id in _calls_on_unknown(evaluator, name, with_tests):
            yield CallSite(scope, call_id, function, int(bool(function.receiver)))


@query(on_cycle={})
def _sites_spelled(
    evaluator: Evaluator, name: str, with_tests: bool
) -> dict[Scope, list[CallSite]]:
    """Sorted out once for each name, since thousands of functions can share one."""
    return _by_callee(evaluator, _calls_spelled(evaluator.program, name, with_tests))


@query(on_cycle={})
def _sites_on_cls(evaluator: Evaluator, cls: Scope) -> dict[Scope, list[CallSite]]:
    """The `cls(...)` calls in a class's class methods."""
    methods = (method for method in cls.children if method.receiver == "class")
    calls = (
        (method, call_id)
        for method in methods
        for call_id, _ in method.calls_named(method.header.parameters[0].name)
    )
    return _by_callee(evaluator, calls)


def _by_callee(
    evaluator: Evaluator, calls: Iterable[tuple[Scope, Id]]
) -> dict[Scope, list[CallSite]]:
    sites: dict[Scope, list[CallSite]] = {}
    for scope, call_id in calls:
        for site in sites_of_call(evaluator, scope, call_id):
            sites.setdefault(site.callee, []).append(site)
    return sites


@query(on_cycle=())
def _calls_on_unknown(
    evaluator: Evaluator, name: str, with_tests: bool
) -> tuple[tuple[Scope, Id], ...]:
    return tuple(
        (scope, call_id)
        for scope, call_id in _calls_spelled(evaluator.program, name, with_tests)
        for _, call in scope.each([call_id], v.Call)
        if scope.get(call.func, v.Attr) and not is_known(evaluator.type_of(scope, call.func))
    )


def _calls_spelled(program: Program, name: str, with_tests: bool) -> Iterator[tuple[Scope, Id]]:
    for scope in program.project.scopes_with("call:" + name, with_tests=with_tests):
        yield from ((scope, call_id) for call_id, _ in scope.calls_named(name))


def _targets(program: Program, atom: Atom) -> Iterator[tuple[Scope, int, bool]]:
    if type(atom) is Function:
        function, receiver = atom.scopes[-1], atom.receiver
        yield function, int(atom.is_bound), False
        if receiver and not receiver.exact and receiver.cls.module.in_project:
            for override in overrides(program, receiver.cls, function.name):
                yield override, int(atom.is_bound), True
    elif isinstance(atom, (ClassValue, Instance)):
        name = "__init__" if type(atom) is ClassValue else "__call__"
        symbols = declaring(program, ancestry(program, atom.cls), name)[1]
        for function in defined_scopes(symbols)[-1:]:
            yield function, 1, False


@query(on_cycle=())
def overrides(program: Program, cls: Scope, name: str) -> tuple[Scope, ...]:
    """The methods of one name that the project's subclasses of a class define."""
    return tuple(
        function
        for subclass in subclasses(program, cls)
        if name in subclass.body.bindings
        for function in defined_scopes(own_symbols(program, subclass, name))[-1:]
        if function.kind == "function"
    )
