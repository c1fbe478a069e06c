"""The names in annotations that Python leaves alone and a framework evaluates."""

from collections.abc import Iterator, Sequence

from smellscan.dataflow.conditions.reachability import is_never_evaluated
from smellscan.facts import values as v
from smellscan.facts.extract import extract_annotation
from smellscan.facts.values import NONE, Id
from smellscan.program.framework import Evaluated, models_in_use
from smellscan.program.names.resolution import outer_symbols
from smellscan.program.program import Program
from smellscan.program.store.module import Module


def evaluated_names(program: Program, module: Module) -> Iterator[tuple[Evaluated, str, v.Value]]:
    """Each with its annotation, and the name or the string in which it stands."""
    for definition in module.scopes[1:]:
        if definition.header.bases or definition.header.decorators:
            for model in models_in_use(program):
                for evaluated in model.evaluated(program, definition):
                    scope = evaluated.scope
                    for name, place in _names(scope.values, evaluated.annotation):
                        is_quoted = type(place) is v.Const
                        is_whole = place is scope.values[evaluated.annotation]
                        if (
                            evaluated.reads_quoted or is_whole
                            if is_quoted
                            else is_never_evaluated(program, scope, place)
                        ):
                            yield evaluated, name, place


def _names(values: Sequence[v.AnyValue], value_id: Id) -> Iterator[tuple[str, v.Value]]:
    value = values[value_id] if value_id != NONE else None
    parts: list[Id] = []
    if type(value) is v.Outer:
        yield value.name, value
    elif type(value) is v.Const and isinstance(value.value, str):
        quoted = extract_annotation(value.value)
        for name, _ in _names(quoted.values, len(quoted.values) - 1) if quoted else ():
            yield name, value
    elif type(value) is v.Attr:
        parts = [value.base]
    elif type(value) is v.Binary:
        parts = [value.left, value.right]
    elif type(value) is v.Subscript:
        index, form = values[value.index], getattr(values[value.base], "name", "")
        items = index.items if type(index) is v.Display else [value.index]
        # The strings of these two are data.
        parts = [value.base, *{"Literal": [], "Annotated": items[:1]}.get(form, items)]
    for part in parts:
        yield from _names(values, part)


def may_be_rebuilt(program: Program, evaluated: Evaluated, name: str) -> bool:
    """Whether some code that has a name, or passes a namespace, evaluates annotations again."""
    home = evaluated.scope.module.scope
    return any(
        any(word.name != "force" for _, word in scope.each(call.keywords, v.Keyword))
        or (scope is not home and name in scope.body.bindings)
        or (scope.module is not home.module and outer_symbols(program, scope, name))
        for method in evaluated.resolvers
        for scope in program.project.scopes_with("call:" + method)
        for _, call in scope.calls_named(method)
    )
