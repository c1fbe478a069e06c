"""Which functions a call may reach, and which calls may reach a function."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.classes import ancestry, subclasses
from smellscan.program.members import declaring
from smellscan.program.names import defined_scopes, own_symbols
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.signatures import Match, match_arguments
from smellscan.program.spellings import spellings
from smellscan.program.tracking import query
from smellscan.program.types import (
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


def calls_spelled(program: Program, function: Scope) -> Iterator[tuple[Scope, Id]]:
    """The project's calls that, going by their spelling alone, could reach a function."""
    names = [function.name]
    owner = function.owner
    if owner and function.name == "__init__":
        names += [one.name for one in (owner, *subclasses(program, owner))]
        for one in (owner, *subclasses(program, owner)):
            for method in one.children:
                if method.receiver == "class":
                    yield from _calls_named(method, method.header.parameters[0].name)
    for name in dict.fromkeys(alias for one in names for alias in spellings(program, one)):
        for scope in program.project.scopes_with("call:" + name):
            yield from _calls_named(scope, name)


@query(on_cycle=())
def sites_of_function(evaluator: Evaluator, function: Scope) -> tuple[CallSite, ...]:
    """The project's calls that are seen to reach a function."""
    return tuple(
        site
        for scope, call_id in calls_spelled(evaluator.program, function)
        for site in sites_of_call(evaluator, scope, call_id)
        if site.callee is function
    )


def unresolved_sites(evaluator: Evaluator, function: Scope) -> Iterator[CallSite]:
    """Calls of a method's name on values of unknown type, which may reach it too."""
    if function.owner is None or function.name == "__init__":
        return
    for scope, call_id in calls_spelled(evaluator.program, function):
        site = CallSite(scope, call_id, function, int(bool(function.receiver)))
        is_method_call = scope.get(site.call.func, v.Attr) is not None
        if is_method_call and not is_known(evaluator.type_of(scope, site.call.func)):
            yield site


def _calls_named(scope: Scope, name: str) -> list[tuple[Scope, Id]]:
    values = scope.values
    return [
        (scope, number)
        for number, call in scope.calls()
        if getattr(values[call.func], "name", None) == name
    ]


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
