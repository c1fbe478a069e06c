"""The functions that the outside world calls, and what they reach."""

from collections import deque
from typing import ClassVar

from msgspec import Struct

from smellscan.core.knowledge import Table
from smellscan.dataflow.effects import functions_at
from smellscan.dataflow.effects_table import HTTP_METHODS, text_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.dependencies import entry_points as declared_entry_points
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names

_MAX_FUNCTIONS = 40


class EntryPoints(Table, frozen=True):
    """See `rules/knowledge/entry-points.toml`."""

    table_name: ClassVar[str] = "entry-points"

    decorators: dict[str, list[str]]
    registrars: dict[str, list[str]]
    functions: dict[str, list[str]]
    bases: dict[str, list[str]]


class EntryPoint(Struct, frozen=True):
    """A function that is called from outside, or a module's top level."""

    scope: Scope
    kind: str  # "route", "command", "tool", "task", "main" or "module"
    methods: tuple[str, ...] = ()  # a route's HTTP methods; empty if it takes any
    path: str = ""
    decorator: Id = NONE  # a value of `scope.outer`


@query(on_cycle=None)
def entry_point(program: Program, function: Scope) -> EntryPoint | None:
    """How a function is called from outside, if it is."""
    if function.kind != "function":
        return None
    table = program.knowledge.load(EntryPoints)
    for decorator in function.header.decorators:
        if found := _decorated(table, function, decorator):
            return found
    if function.owner:
        return _inherited(program, table, function, function.owner)
    is_declared = f"{function.module.name}:{function.name}" in declared_entry_points(program)
    kind = "main" if is_declared else _kind_of(table.functions, function.name)
    if kind and function.outer.kind == "module":
        return EntryPoint(function, kind)
    return _registered(program, table, function)


def reached_from(
    program: Program, function: Scope
) -> tuple[EntryPoint, tuple[CallSite, ...]] | None:
    """The nearest entry point outside the tests that leads to a function, and the calls from it."""
    seen = {function}
    pending: deque[tuple[Scope, tuple[CallSite, ...]]] = deque([(function, ())])
    while pending and len(seen) <= _MAX_FUNCTIONS:
        scope, chain = pending.popleft()
        if scope.kind == "module":
            return EntryPoint(scope, "module"), chain
        if found := entry_point(program, scope):
            return found, chain
        sites = callers(program, scope) if scope.kind == "function" else ()
        following = [(site.scope, (site, *chain)) for site in sites]
        if scope.kind != "function" or scope.outer.kind == "function":
            following.append((scope.outer, chain))
        for caller, longer in following:
            if caller not in seen and not caller.module.is_test:
                seen.add(caller)
                pending.append((caller, longer))
    return None


def _kind_of(names_by_kind: dict[str, list[str]], name: str) -> str:
    return next((kind for kind, names in names_by_kind.items() if name in names), "")


def _decorated(table: EntryPoints, function: Scope, decorator: Id) -> EntryPoint | None:
    outer = function.outer
    name, call = outer.last_name(decorator), outer.get(decorator, v.Call)
    path = text_of(outer, outer.argument(call, 0, "path")) if call else ""
    if call and name.upper() in HTTP_METHODS:
        is_path = "/" in path or not path or (name != "patch" and path == "{}")
        return EntryPoint(function, "route", (name.upper(),), path, decorator) if is_path else None
    kind = _kind_of(table.decorators, name)
    if kind != "route":
        return EntryPoint(function, kind, decorator=decorator) if kind else None
    methods = _listed_methods(outer, call) if call else ()
    if not methods and name != "websocket":
        methods = ("POST",) if name.endswith("POST") else ("GET",)
    return EntryPoint(function, kind, methods, path if "/" in path else "", decorator)


def _listed_methods(scope: Scope, call: v.Call) -> tuple[str, ...]:
    listed = scope.get(scope.origin(scope.argument(call, 0, "methods")), v.Display)
    return tuple(text_of(scope, item).upper() for item in listed.items) if listed else ()


def _inherited(
    program: Program, table: EntryPoints, method: Scope, cls: Scope
) -> EntryPoint | None:
    verb = method.name.upper()
    kind = "route" if verb in HTTP_METHODS else "command" if method.name == "handle" else ""
    if not kind or ancestor_names(program, cls).isdisjoint(table.bases[kind]):
        return None
    return EntryPoint(method, kind, (verb,) if kind == "route" else ())


def _registered(program: Program, table: EntryPoints, function: Scope) -> EntryPoint | None:
    for scope in program.project.scopes_with("use:" + function.name):
        for call_id, call in scope.calls():
            kind = _kind_of(table.registrars, scope.last_name(call_id))
            if not kind:
                continue
            keywords = [one.value for _, one in scope.each(call.keywords, v.Keyword)]
            arguments = [*call.args, *keywords]
            for argument in arguments:  # a view may be wrapped: `login_required(view)`
                if wrapper := scope.get(argument, v.Call):
                    arguments += wrapper.args
                elif function in functions_at(program, scope, argument):
                    path = text_of(scope, scope.argument(call, 0)) if kind == "route" else ""
                    return EntryPoint(function, kind, _listed_methods(scope, call), path)
    return None
