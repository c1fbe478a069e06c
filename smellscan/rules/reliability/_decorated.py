"""Finds the functions that one of the project's decorators wraps."""

from collections.abc import Iterator

from smellscan.dataflow.reach import Region, functions_at
from smellscan.dataflow.slices import sources
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import defined_scopes, reference_symbols, without_aliases
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import parameter_at


def called_parameters(region: Region) -> Iterator[Place]:
    """The parameters, of this function or one around it, that are called in a region."""
    scope = region.scope
    for _, call in region.calls():
        place = parameter_at(scope, call.func)
        if place and not (place[0].receiver and place[1] == 0):
            yield place


def wrapped_parameter(region: Region) -> Place | None:
    """In a decorator's wrapper, the parameter that holds the function which a region calls."""
    for holder, number in called_parameters(region):
        is_first = number == int(bool(holder.receiver))
        if holder is not region.scope and is_first and _returns_function(holder):
            return holder, number
    return None


def decorated_by(program: Program, decorator: Scope) -> Iterator[tuple[Scope, Id]]:
    """Each function under a decorator, or under its factory or class, with the `@` expression."""
    is_made = decorator.outer.kind == "function" or decorator.name == "__call__"
    public = decorator.outer if is_made else decorator
    names = spellings(program, public.name)
    keys = [kind + name for name in names for kind in ("use:", "call:")]
    for scope in dict.fromkeys(user for key in keys for user in program.project.scopes_with(key)):
        for function in scope.children:
            for use in function.header.decorators:
                if function.kind == "function" and scope.last_name(use) in names:
                    call = scope.get(use, v.Call)
                    symbols = reference_symbols(program, scope, call.func if call else use)
                    if public in defined_scopes(without_aliases(program, symbols)):
                        yield function, use


def is_put_off(program: Program, function: Scope) -> bool:
    """Whether a decorator of the project's replaces it by a wrapper that never calls it."""
    outer = function.outer
    for use in function.header.decorators:
        call = outer.get(use, v.Call)
        for decorator in functions_at(program, outer, call.func if call else use):
            scopes = list(decorator.walk())
            has_wrapper = len(scopes) > (2 if call else 1)
            if has_wrapper and not any(
                any(called_parameters(Region.whole(each))) for each in scopes
            ):
                return True
    return False


def argument_for(scope: Scope, use: Id, parameter: Place) -> Place:
    """What `@factory(...)` passes for one of the factory's parameters, or else its default."""
    factory, number = parameter
    declared = factory.header.parameters[number]
    call = scope.get(use, v.Call)
    argument = scope.argument(call, number, declared.name) if call else NONE
    return (scope, argument) if argument != NONE else (factory.outer, declared.default)


def _returns_function(function: Scope) -> bool:
    return any(function.each(sources(function, *function.body.returns), v.Defined))
