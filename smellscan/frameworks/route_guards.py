"""Finds the checks of the caller that stand before a route."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import ClassVar

from msgspec import Struct

from smellscan.conventions.words import Phrases, says, words_of
from smellscan.core.knowledge import Regex, Table
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.conditions.exits import cuts_off
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.dataflow.reach import Step, Walk, functions_at, steps
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.dataflow.writes.plain import entry_of
from smellscan.dataflow.writes.sharing import project_classes
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.entry_points import entry_point
from smellscan.program.framework import EntryPoint
from smellscan.program.names.resolution import Binding, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_DEPTH = 3
_PLACEHOLDER = regex(r"[<{][^>}]*[>}]")


class Auth(Table, frozen=True):
    """See `rules/knowledge/auth.toml`."""

    table_name: ClassVar[str] = "auth"

    guards: Regex
    refusals: frozenset[str]
    open_routes: Regex
    open_markers: Regex
    said_to_be_open: Phrases
    secrets_in_path: Regex
    opening_settings: Regex
    credential_headers: Regex
    first_run_routes: Regex
    set_up_done: Regex
    set_up_pending: Regex
    identity: Regex
    rights: Regex
    keywords: frozenset[str]
    wrappers: frozenset[str]
    hooks: tuple[str, ...]
    middleware: tuple[str, ...]


class Guard(Struct, frozen=True):
    """A check, as one route carries it."""

    name: str
    spelling: str  # what to write on another route
    location: Location
    is_sure: bool = True  # that it is a check, and so an example for other routes


def _matches(pattern: Regex, name: str) -> bool:
    return re.search(pattern, "_".join(words_of(name))) is not None


def guards_of(program: Program, route: EntryPoint) -> Iterator[Guard]:
    """A route's own guards: decorators, dependencies, its class's, wrappers, and its body's."""
    function = route.scope
    yield from declared_guards(program, function, _unapplied(route))
    if function.owner:
        yield from guards_of_class(program, function.owner)
    yield from wrapping_guards(program, function.owner or function)
    yield from _in_body(program, function)
    yield from (
        Guard("", "", place, is_sure=False) for place in _signs_of_a_check(program, function)
    )


def declared_guards(program: Program, function: Scope, but: Container[Id] = ()) -> Iterator[Guard]:
    """Those of a function's header: its decorators, `but` for some, and its dependencies."""
    outer, route = function.outer, entry_point(program, function)
    own = route.decorator if route else NONE
    for decorator in function.header.decorators:
        if decorator == own:
            yield from guards_in_keywords(program, outer, decorator)
        elif decorator not in but:
            yield from _guards_among(program, outer, [decorator], "@")
    yield from _in_signature(program, function, _DEPTH)


def guards_of_dependencies(program: Program, function: Scope) -> Iterator[Guard]:
    """Those that a function's dependencies, and theirs, have in their own signatures."""
    reached = [function]
    for user in reached:  # grows as it is read
        outer = user.outer
        markers = (
            part for each in user.header.parameters for part in (each.default, each.annotation)
        )
        for _, call in outer.each(sources(outer, *set(markers) - {NONE}), v.Call):
            if outer.last_name(call.func) in ("Depends", "Security") and call.args:
                for provider in functions_at(program, outer, call.args[0]):
                    if provider not in reached:
                        reached.append(provider)
                        yield from _in_signature(program, provider, _DEPTH)


def misplaced_guard(program: Program, route: EntryPoint) -> Guard | None:
    """A guard above the route's decorator, which has registered the bare function by then."""
    return next(_guards_among(program, route.scope.outer, _unapplied(route), "@"), None)


def _guards_among(program: Program, scope: Scope, ids: Iterable[Id], lead: str) -> Iterator[Guard]:
    for value_id in ids:
        if name := _guard_name(program, scope, value_id, _DEPTH):
            yield Guard(name, lead + scope.quote(value_id), scope.head(value_id))


def _unapplied(route: EntryPoint) -> list[Id]:
    if router_of(route.scope.outer, route.decorator) == NONE:
        return []
    return [above for above in route.scope.header.decorators if above < route.decorator]


def is_opened_on_purpose(program: Program, route: EntryPoint) -> bool:
    """Whether a route's path, name, decorators or docstring say that anyone may call it."""
    table, function, outer = program.knowledge.load(Auth), route.scope, route.scope.outer
    names = (_PLACEHOLDER.sub("", route.path), function.name, outer.qualname)
    marks = [outer.source(mark) for mark in function.header.decorators if mark != route.decorator]
    if function.owner:
        marks += map(outer.last_name, range(len(outer.values)))
    described = filter(None, (function, function.owner))
    words = words_in(function, range(len(function.values)))
    return (
        any(_matches(table.open_routes, name) for name in names)
        or any(_matches(table.open_markers, mark) for mark in marks)
        or any(says(scope.header.docstring, table.said_to_be_open) for scope in described)
        or any(re.search(table.opening_settings, word) for word in words.split())
        or any(_matches(table.secrets_in_path, name) for name in _PLACEHOLDER.findall(route.path))
    )


def is_first_run_only(program: Program, route: EntryPoint) -> bool:
    """Whether a set-up route turns every caller away once the set-up is done."""
    table, function = program.knowledge.load(Auth), route.scope
    if not any(_matches(table.first_run_routes, name) for name in (route.path, function.name)):
        return False
    statements = function.body.statements
    return any(
        _matches(table.set_up_done if holds else table.set_up_pending, word)
        for index in function.block(NONE)
        if statements[index].kind == "if"
        for last in function.block(index)[-1:]
        if statements[last].kind in ("return", "raise") or cuts_off(program, function, last)
        for test, holds in atoms_of(function, statements[index].operands[0], True)
        if not _is_up_to_the_caller(function, test)
        for word in words_in(function, sources(function, test)).split()
    )


def _is_up_to_the_caller(function: Scope, test: Id) -> bool:
    """Whether a test reads the request, or a parameter that no dependency fills."""
    parts, parameters = sources(function, test), function.header.parameters
    return any(
        function.outer.last_name(parameters[number].default) != "Depends"
        for number, _ in function.each(parts, v.Param)
    ) or "request" in map(function.last_name, parts)


def router_of(scope: Scope, decorator: Id) -> Id:
    """The `router` of `router.post(...)`; else NONE."""
    call = scope.get(decorator, v.Call)
    member = scope.get(call.func if call else decorator, v.Attr)
    return member.base if member else NONE


def is_guard(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether an expression refers to, makes or wraps a guard."""
    return bool(_guard_name(program, scope, value_id, _DEPTH))


def is_guard_function(program: Program, function: Scope) -> bool:
    """Whether a function is named as a guard, acts as one or is decorated with one."""
    return (
        is_named_guard(program, function.name)
        or _refuses(program, function, _DEPTH)
        or any(is_guard(program, function.outer, wrapper) for wrapper in function.header.decorators)
    )


def denoted(program: Program, scope: Scope, value_id: Id) -> set[Binding]:
    """The definitions and assignments that a reference may stand for."""
    symbols = reference_symbols(program, scope, value_id) if value_id != NONE else ()
    return {symbol for symbol in symbols if type(symbol) is Binding}


def is_named_guard(program: Program, name: str) -> bool:
    """Whether a name is that of a check of the caller."""
    return _matches(program.knowledge.load(Auth).guards, name)


def _guard_name(program: Program, scope: Scope, value_id: Id, depth: int) -> str:
    """The name of the guard that an expression refers to, makes or wraps; else empty."""
    value, name = scope.get(value_id, v.Value), scope.last_name(value_id)
    if value is None or depth < 0:
        return ""
    inner: list[Id] = []
    if type(value) is v.Display:
        inner = value.items
    elif type(value) is v.Subscript:  # `Annotated[User, Depends(...)]`
        extras = scope.get(value.index, v.Display)
        inner = extras.items[1:] if extras else []
    elif type(value) is v.Call and name in program.knowledge.load(Auth).wrappers:
        inner = value.args
    elif name == "Security" or is_named_guard(program, name):
        return name
    else:
        named = value.func if type(value) is v.Call else value_id
        return _by_definition(program, scope, named, depth)
    return next(filter(None, (_guard_name(program, scope, part, depth) for part in inner)), "")


def _by_definition(program: Program, scope: Scope, value_id: Id, depth: int) -> str:
    bodies = functions_at(program, scope, value_id) + project_classes(program, scope, value_id)
    if any(_refuses(program, body, depth) for body in bodies):
        return scope.last_name(value_id)
    binding = None if bodies else only_binding(program, scope, value_id)
    if binding is None:
        return ""
    return _guard_name(program, binding.scope, binding.scope.origin(binding.id), depth - 1)


@query(on_cycle=False)
def _refuses(program: Program, function: Scope, depth: int) -> bool:
    """Whether a function, one nested in it or one that it relies on turns callers away."""

    def follow(scope: Scope) -> Iterator[Step]:
        return (step for inner in scope.walk() for step in steps(program, inner))

    for reached in Walk([function], follow, depth=depth):
        left = depth - len(reached.path)
        for scope in reached.scope.walk():
            has_dependency = left and any(_in_signature(program, scope, left - 1))
            if has_dependency or _checks_itself(program, scope):
                return True
    return False


@query(on_cycle=False)
def _checks_itself(program: Program, scope: Scope) -> bool:
    return any(refusals(program, scope)) or any(_named_checks(program, scope))


def refusals(program: Program, scope: Scope, among: range | None = None) -> Iterator[Location]:
    """The statuses, exceptions and redirects that turn a caller away."""
    known = program.knowledge.load(Auth).refusals
    for value_id in range(len(scope.values)) if among is None else among:
        value = scope.values[value_id]
        text = str(value.value) if type(value) is v.Const else getattr(value, "name", "")
        callee = scope.last_name(value_id).lower() if type(value) is v.Call else ""
        is_redirect = callee.endswith(("redirect", "redirectresponse"))
        if text in known or (
            is_redirect and re.search("(?i)(?:log|sign)_?in", scope.source(value))
        ):
            yield scope.head(value)


def _named_checks(program: Program, scope: Scope) -> Iterator[Id]:
    """Calls that are named like a guard, and tests such as `user.is_authenticated`."""
    for value_id in (*scope.body.calls, *scope.body.reads):
        name = scope.last_name(value_id)
        is_check = name.startswith("is_") or scope.get(value_id, v.Call)
        if is_check and is_named_guard(program, name):
            yield value_id


def guards_in_keywords(program: Program, scope: Scope, call_id: Id) -> Iterator[Guard]:
    """The guards that a call is given as `dependencies=[...]` or the like."""
    call = scope.get(call_id, v.Call)
    for word_id, word in scope.each(call.keywords if call else (), v.Keyword):
        is_setting = word.name in program.knowledge.load(Auth).keywords
        if is_setting and (name := _guard_name(program, scope, word.value, _DEPTH)):
            yield Guard(name, scope.quote(word_id), scope.head(word_id))


def _in_signature(program: Program, function: Scope, depth: int) -> Iterator[Guard]:
    outer = function.outer
    for number, parameter in enumerate(function.header.parameters):
        is_dependency = outer.last_name(parameter.default) in ("Depends", "Security")
        markers = [parameter.default] if is_dependency else []
        if is_dependency or _is_annotated(program, outer, parameter.annotation):
            markers.append(parameter.annotation)
        for marker in markers:
            if name := _guard_name(program, outer, marker, depth):
                joint = " = " if marker == parameter.default else ": "
                spelling = parameter.name + joint + outer.quote(marker)
                yield Guard(name, spelling, function.head(number))


def _is_annotated(program: Program, scope: Scope, annotation: Id) -> bool:
    """Whether an annotation may hold a dependency, unlike the class of a request's body."""
    if annotation == NONE or scope.get(annotation, v.Subscript):
        return annotation != NONE
    binding = only_binding(program, scope, annotation)
    return not binding.defined if binding else "current" in words_of(scope.last_name(annotation))


def guards_of_class(program: Program, view: Scope) -> Iterator[Guard]:
    """Mixins, decorators, settings and `dispatch` methods, inherited ones included."""
    for cls in own_ancestors(program, view):
        outer = cls.outer
        for base in cls.header.bases:
            if is_named_guard(program, outer.last_name(base)):
                yield Guard(outer.last_name(base), outer.quote(base), outer.head(base))
        yield from _guards_among(program, outer, cls.header.decorators, "@")
        for setting in sorted(program.knowledge.load(Auth).keywords):
            assigned = cls.each(cls.body.bindings.get(setting, ()), v.Bound)
            values = [bound.value for _, bound in assigned]
            yield from _guards_among(program, cls, values, f"{setting} = ")
        fields = [bound.value for _, bound in cls.every(v.Bound)]
        injected = [field for field in fields if cls.last_name(field) in ("Depends", "Security")]
        yield from _guards_among(program, cls, injected, "")
        for method in cls.children:
            if method.name in ("dispatch", "prepare", "initial") and (
                _refuses(program, method, 1)
                or any(_guards_among(program, cls, method.header.decorators, "@"))
            ):
                yield Guard(method.name, f"the check in {method.qualname}", method.name_location)


def wrapping_guards(program: Program, view: Scope) -> Iterator[Guard]:
    """Guards that are put around a view where it is registered: `login_required(views.edit)`."""
    for scope in program.project.scopes_with("use:" + view.name):
        for call_id, call in scope.calls() if not scope.module.is_test else ():
            is_ours = any(
                binding.defined is view
                for use in range(call.func + 1, call_id)
                if scope.last_name(use) == view.name and not scope.get(use, v.Call)
                for binding in denoted(program, scope, use)
            )
            if is_ours and (name := _guard_name(program, scope, call.func, _DEPTH)):
                yield Guard(name, f"{scope.quote(call.func)}(...)", scope.head(call_id))
            elif is_ours:
                yield from guards_in_keywords(program, scope, call_id)


def _signs_of_a_check(program: Program, function: Scope) -> Iterator[Location]:
    """A read of the caller's credentials, and a decorator that can hide the route behind a 404."""
    table, outer = program.knowledge.load(Auth), function.outer
    for value_id in range(len(function.values)):
        entry = entry_of(function, value_id)
        if entry and re.search(table.credential_headers, str(function.literal(entry[1]))):
            yield function.head(value_id)
    for decorator in function.header.decorators:
        call = outer.get(decorator, v.Call)
        for wrapper in functions_at(program, outer, call.func if call else decorator):
            if any(_may_hide(scope) for scope in wrapper.walk()):
                yield outer.head(decorator)


def _may_hide(scope: Scope) -> bool:
    return any(
        getattr(value, "name", None) == "Http404" or (type(value) is v.Const and value.value == 404)
        for value in scope.values
        if all(context.kind is not Within.HANDLER for context in scope.contexts(value))
    )


def _in_body(program: Program, function: Scope) -> Iterator[Guard]:
    checks = [(check, function.last_name(check)) for check in _named_checks(program, function)]
    for step in steps(program, function):
        if _refuses(program, step.callee, 1):
            checks.append((step.id, step.callee.name))
    for check, name in checks:
        around = function.contexts(function.values[check])
        is_sure = all(context.kind is not Within.HANDLER for context in around)
        yield Guard(name, function.quote(check), function.head(check), is_sure)
    for location in refusals(program, function):
        yield Guard("", "", location)
