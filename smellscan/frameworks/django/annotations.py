"""The names that queries add to a model's fields, and to its rows."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from smellscan.absence.stores import keyword_names
from smellscan.dataflow.evaluate import WILDCARD, Patterns, overlap, texts, texts_inside
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.arguments import calls_spelled, texts_given
from smellscan.frameworks.django.fields import is_of_django, lineage, overriding
from smellscan.frameworks.django.managers import is_manager, models_in
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue, Function, Instance, without_none

_NAMING = ("annotate", "alias", "values", "extra")


class _Annotation(Struct, frozen=True):
    names: Patterns
    scope: Scope
    queryset: Id
    is_on_row: bool


def names_added(program: Program, scope: Scope, call: v.Call) -> Patterns:
    """What one call of a queryset's method lets later ones name."""
    method, names = scope.last_name(call.func), set[str]()
    if method == "extra":
        columns = scope.argument(call, 0, "select")
        return texts_inside(program, scope, columns) if columns != NONE else frozenset()
    if method in (*_NAMING, "aggregate", "aaggregate"):
        for _, keyword in scope.each(call.keywords, v.Keyword):
            names |= keyword_names(program, scope, keyword)
    for argument in call.args if method in ("annotate", "alias") else ():
        aggregate = scope.get(scope.origin(argument), v.Call)  # `Count("book")` is `book__count`
        if aggregate and aggregate.args:
            suffix = scope.last_name(aggregate.func).lower()
            names |= {f"{text}__{suffix}" for text in texts(program, scope, aggregate.args[0])}
        else:
            names.add(f"{WILDCARD}__{WILDCARD}")
    return frozenset(names)


def annotations_on(program: Program, scope: Scope, queryset: Id) -> Patterns | None:
    """All that a queryset is annotated with, if each step from its manager is Django's own."""
    names: set[str] = set()
    pending, seen = [queryset], set()
    while pending:
        if (value_id := pending.pop()) in seen:
            continue
        seen.add(value_id)
        value = scope.values[value_id] if value_id != NONE else None
        if type(value) is v.Local:
            pending += scope.reaching(value.value)
        elif type(value) is v.Bound:
            pending.append(value.value)
        elif type(value) is v.Call and (method := scope.get(value.func, v.Attr)):
            callees = type_of(program, scope, value.func)
            if not all(type(f) is Function and is_of_django(f.scopes[-1]) for f in callees):
                return None
            names |= names_added(program, scope, value)
            pending.append(method.base)
        elif value is None or not _starts_plainly(program, scope, value_id):
            return None
    return frozenset(names)


def _starts_plainly(program: Program, scope: Scope, value_id: Id) -> bool:
    """A related manager may hand out what was prefetched, but that cannot be queried further."""
    return all(
        type(atom) is Instance
        and is_manager(program, atom)
        and not atom.is_self
        and len(atom.args) == 3
        and not overriding(program, ancestry(program, atom.cls), "get_queryset")
        for atom in without_none(type_of(program, scope, value_id))
    )


def may_be_annotated(program: Program, family: Collection[Scope], name: str) -> bool:
    """Whether any query of the project may add a name to one of some models."""
    return any(
        _may_concern(program, found, family) is not False for found in _naming(program, name)
    )


def may_be_on_row(program: Program, family: Collection[Scope], name: str) -> bool:
    """Whether any query of the project may leave an attribute on a row of one of some models."""
    for found in _naming(program, name):
        concerns = _may_concern(program, found, family) if found.is_on_row else False
        # Any name on any model is no witness: one of the two must be known.
        is_spelled = overlap({name}, found.names - {WILDCARD})
        is_spelled = is_spelled or bool(program.project.paths_with("text:" + name))
        if concerns or (concerns is None and is_spelled):
            return True
    return overlap({name}, _fetched_names(program))


def _naming(program: Program, name: str) -> Iterator[_Annotation]:
    return (found for found in _annotations(program) if overlap({name}, found.names))


def _may_concern(program: Program, found: _Annotation, family: Collection[Scope]) -> bool | None:
    querysets = without_none(type_of(program, found.scope, found.queryset))
    models = [models_in(program, queryset) for queryset in querysets]
    if any(
        model.cls in family or next(iter(family)) in lineage(program, model.cls)
        for group in models
        for model in group
    ):
        return True
    is_known = models and all(models) and ClassValue not in map(type, querysets)
    return False if is_known else None


@query(on_cycle=())
def _annotations(program: Program) -> tuple[_Annotation, ...]:
    return tuple(
        _Annotation(names, scope, method.base, name in ("annotate", "extra"))
        for name in _NAMING
        for scope, call in calls_spelled(program, name)
        if (method := scope.get(call.func, v.Attr)) and (names := names_added(program, scope, call))
    )


@query(on_cycle=frozenset())
def _fetched_names(program: Program) -> Patterns:
    """What `Prefetch` and raw SQL leave on rows."""
    names = {*texts_given(program, "Prefetch", 2, "to_attr")}
    names |= texts_given(program, "GenericPrefetch", 2, "to_attr")
    for text in texts_given(program, "raw", 0, "raw_query"):
        names.update(word.strip('"`') for word in text.replace(",", " ").split())
    return frozenset(names - {WILDCARD})
