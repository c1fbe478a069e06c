"""What the decorators of a function do to the arguments that it accepts."""

from collections.abc import Iterable, Iterator

from smellscan.absence.library_search import package_of
from smellscan.dataflow.exceptions import handlers_around
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.decorators import decorator_effect, nested_function, returned_values
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.model import Function
from smellscan.program.types.stores import stores_in
from smellscan.rules.api._calls.binding import NO_LEEWAY, Leeway
from smellscan.rules.api._calls.knowledge import CallsTable
from smellscan.rules.api._calls.uses import inputs, keyword_changes

REWRITES_FUNCTION = ("__defaults__", "__kwdefaults__", "__code__")


@query(on_cycle=None)
def leeway_of(program: Program, function: Scope) -> Leeway | None:
    """What all its decorators allow; None if one of them may change anything."""
    outer = function.outer
    return _merged(_decorator(program, outer, one) for one in function.header.decorators)


def is_transparent(program: Program, scope: Scope, decorator: Id) -> bool:
    """Whether the knowledge table says that a decorator leaves arguments alone."""
    known = program.knowledge.load(CallsTable).transparent_decorators
    return not _names(program, scope, decorator).isdisjoint(known)


def _names(program: Program, scope: Scope, decorator: Id) -> frozenset[str]:
    """Within its own library, a decorator goes by its spelling too: it is often a `partial`."""
    names = dotted_names(program, scope, decorator)
    if scope.module.in_project:
        return names
    return names | {f"{package_of(scope)}.{scope.last_name(decorator)}"}


def decorator_sources(
    program: Program, scope: Scope, decorator: Id, *, even_wrapped: bool = False
) -> list[tuple[Scope, int]]:
    """What a decorator may be, with how many arguments each has bound; empty if in doubt."""
    call = scope.get(decorator, v.Call)
    found = []
    for atom in plain_type_of(program, scope, call.func if call else decorator):
        if type(atom) is not Function or not (atom.keeps_result or even_wrapped):
            return []
        last = atom.scopes[-1]
        sources = source_twins(program, last)[-1:] if last.module.is_stub else (last,)
        if not sources:
            return []
        found.append((sources[0], int(atom.is_bound)))
    return found


def forwarding_leeway(
    program: Program, wrapper: Scope, calls: list[tuple[Scope, v.Call]], written: frozenset[str]
) -> Leeway | None:
    """What a function allows that passes its `**kwargs` to some calls.

    A keyword that it takes out under a computed name is one of those `written` in the decorator.
    """
    parameters = wrapper.header.parameters
    if not calls or not parameters or parameters[-1].kind is not ParameterKind.VAR_KEYWORD:
        return None
    changes = keyword_changes(program, wrapper)
    if changes.escapes or (changes.removes_computed and not written):
        return None
    positional = [one for one in parameters if one.kind <= ParameterKind.VAR_POSITIONAL]
    expected = ["*" * (one.kind is ParameterKind.VAR_POSITIONAL) + one.name for one in positional]
    named = {one.name for one in parameters[:-1] if one.kind is not ParameterKind.VAR_POSITIONAL}
    taken = changes.removed | named | (written if changes.removes_computed else frozenset())
    leeway = Leeway(frozenset(taken), changes.adds, any(one.default != NONE for one in positional))
    for scope, call in calls:
        if any("TypeError" in handler.names for handler in handlers_around(program, scope, call)):
            return None
        keywords = [keyword for _, keyword in scope.each(call.keywords, v.Keyword)]
        spread = [_own_name(wrapper, scope, one.value) for one in keywords if not one.name]
        if parameters[-1].name not in spread:
            return None
        passed = [_own_name(wrapper, scope, one) for one in call.args]
        leeway |= Leeway(adds_keywords=len(keywords) > 1, moves_positions=passed != expected)
    return leeway


def _own_name(wrapper: Scope, scope: Scope, value_id: Id) -> str:
    """The wrapper's parameter that an argument is, if it is never given another value."""
    starred = scope.get(value_id, v.Starred)
    name = scope.path(starred.value if starred else value_id)
    bindings = wrapper.body.bindings.get(name, [])
    is_parameter = len(bindings) == 1 and wrapper.get(bindings[0], v.Param)
    return "*" * bool(starred) + name if is_parameter else ""


def _merged(leeways: Iterable[Leeway | None]) -> Leeway | None:
    total = NO_LEEWAY
    for one in leeways:
        if one is None:
            return None
        total |= one
    return total


def _decorator(program: Program, scope: Scope, decorator: Id) -> Leeway | None:
    if scope.last_name(decorator) in ("staticmethod", "classmethod", "overload"):
        return NO_LEEWAY
    if is_transparent(program, scope, decorator):
        return NO_LEEWAY
    written, call = frozenset(_words(scope, decorator)), scope.get(decorator, v.Call)
    table = program.knowledge.load(CallsTable).keyword_decorators
    for name in sorted(_names(program, scope, decorator) & table.keys()):
        # It may be given a function, to copy the decorators of that.
        models = call.args[:1] if call else ()
        copied = (decorator_sources(program, scope, each, even_wrapped=True) for each in models)
        words = (decorator_words(source) for sources in copied for source, _ in sources)
        return Leeway(written.union(table[name], *words), moves_positions=True)
    if decorator_effect(evaluators(program)[0], scope, decorator).keeps_signature:
        sources = decorator_sources(program, scope, decorator)
        return None if any(_rewrites(one) for one, _ in sources) else NO_LEEWAY
    found = [
        _factory(program, source, written) if call else _direct(program, source, at, written)
        for source, at in decorator_sources(program, scope, decorator)
    ]
    return _merged(found) if found else None


def decorator_words(definition: Scope) -> set[str]:
    """The keywords and strings in the decorators of a function or class."""
    return {
        word for each in definition.header.decorators for word in _words(definition.outer, each)
    }


def _rewrites(decorator: Scope) -> bool:
    names = (name for name in REWRITES_FUNCTION if "store:" + name in decorator.module.facts.index)
    return any(any(stores_in(scope, name)) for name in names for scope in decorator.walk())


def _words(scope: Scope, value_id: Id) -> Iterator[str]:
    value = scope.values[value_id]
    if type(value) is v.Keyword:
        yield value.name
    elif type(value) is v.Const and isinstance(value.value, str):
        yield value.value
    if not isinstance(value, (v.OneOf, v.Attr)):
        for operand in inputs(value):
            yield from _words(scope, operand)


def _factory(program: Program, factory: Scope, written: frozenset[str]) -> Leeway | None:
    inner = [nested_function(factory, one) for one in returned_values(factory)]
    if not inner or _rewrites(factory):
        return None
    return _merged(_direct(program, one, 0, written) if one else None for one in inner)


def _direct(
    program: Program, decorator: Scope, parameter: int, written: frozenset[str]
) -> Leeway | None:
    parameters = decorator.header.parameters
    results = returned_values(decorator)
    if parameter >= len(parameters) or not results or _rewrites(decorator):
        return None
    name = parameters[parameter].name
    if len(decorator.body.bindings.get(name, ())) != 1:
        return None
    found: list[Leeway | None] = []
    for one in results:
        wrapper = nested_function(decorator, one)
        if wrapper is None or set(wrapper.decorator_names) - {"wraps"}:
            found.append(NO_LEEWAY if one == parameter else None)
            continue
        calls = [
            (scope, call)
            for scope in wrapper.walk()
            for _, call in scope.calls()
            if scope.get(call.func, v.Outer) and scope.path(call.func) == name
        ]
        found.append(forwarding_leeway(program, wrapper, calls, written))
    return _merged(found)
