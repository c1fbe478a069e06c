"""The names that a project gives to a framework, as arguments of its calls."""

from smellscan.dataflow.evaluate import Patterns, texts
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


def assigned(scope: Scope, name: str) -> Id:
    """What a module or a class body gives to a name last; NONE if nothing."""
    bounds = scope.each(scope.body.bindings.get(name, ()), v.Bound)
    return [NONE, *(bound.value for _, bound in bounds)][-1]


@query(on_cycle=())
def calls_spelled(program: Program, name: str) -> tuple[tuple[Scope, v.Call], ...]:
    """The project's calls of a function or method with some name, or of an alias for it."""
    return tuple(
        (scope, call)
        for spelling in spellings(program, name)
        for scope in program.project.scopes_with("call:" + spelling)
        for _, call in scope.calls()
        if scope.last_name(call.func) == spelling
    )


@query(on_cycle=frozenset())
def texts_given(program: Program, function: str, position: int | None, keyword: str) -> Patterns:
    """The strings that the project passes for one parameter of a function."""
    names: set[str] = set()
    for scope, call in calls_spelled(program, function):
        argument = scope.argument(call, position, keyword)
        inner = scope.get(scope.origin(argument), v.Call)
        if inner and scope.last_name(inner.func) == keyword:  # `backref=backref("name")`
            argument = scope.argument(inner, 0, "name")
        if argument != NONE:
            names |= texts(program, scope, argument)
    return frozenset(names)
