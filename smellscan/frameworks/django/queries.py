"""Checks the fields that calls of querysets, managers and rows name."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from smellscan.core.location import Location
from smellscan.dataflow.evaluate import overlap
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.annotations import annotations_on, names_added
from smellscan.frameworks.django.fields import class_at, is_model, is_of_django, overriding
from smellscan.frameworks.django.lookups import Use
from smellscan.frameworks.django.managers import is_queryset, models_in, queryset_from
from smellscan.frameworks.django.mentions import (
    Mention,
    keys,
    keywords,
    orderings,
    references,
    strings,
    verdicts,
)
from smellscan.frameworks.wiring import Doubted, Verdict
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY
from smellscan.program.types.classes import ancestry, subclasses
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import (
    ClassValue,
    Function,
    Instance,
    Super,
    Type,
    join,
    without_none,
)

_SHORTCUTS = ("get_object_or_404", "get_list_or_404")
_FILTERING = ("filter", "exclude", "get", *_SHORTCUTS)
_FETCH_OR_CREATE = ("get_or_create", "update_or_create")
_ORDERING = ("order_by", "earliest", "latest")
_SELECTING = ("values", "values_list", "only", "defer", "distinct")
_COMPUTING = ("annotate", "alias", "aggregate")
_RELATING = {"select_related": Use.SINGLE_RELATIONS, "prefetch_related": Use.ACCESSORS}
# The position and keywords at which a method takes a list of the model's own fields.
_LISTING = {
    "bulk_update": (1, ("fields",)),
    "bulk_create": (None, ("update_fields", "unique_fields")),
    "save": (None, ("update_fields",)),
    "refresh_from_db": (None, ("fields",)),
}
_OF_A_ROW = ("save", "refresh_from_db")
_METHODS = {
    spelled: name
    for name in (
        *(*_FILTERING, *_FETCH_OR_CREATE, *_ORDERING, *_SELECTING, *_COMPUTING),
        *(*_RELATING, *_LISTING, "update", "dates", "datetimes"),
    )
    for spelled in (name, f"a{name}")
}
# A queryset with one of these may take names that Django's own would not.
_REWRITING = ("__init__", "filter", "get", "_filter_or_exclude", "_filter_or_exclude_inplace")


def check_queries(program: Program, module: Module) -> Iterator[Verdict]:
    """Each name is reported once, even where a `Q` object serves several queries."""
    scopes = {scope: None for name in _METHODS for scope in module.scopes_with("call:" + name)}
    found: dict[Location, Verdict] = {}
    for scope in scopes:
        for _, call in scope.calls():
            method = _METHODS.get(scope.last_name(call.func))
            if method and (call.args or call.keywords):
                for verdict in _check_call(program, scope, call, method):
                    if type(found.get(verdict.location)) in (type(None), Doubted):
                        found[verdict.location] = verdict
    yield from found.values()


def created_model(program: Program, scope: Scope, call: v.Call) -> Type | None:
    """The class to whose constructor a call of `create` hands its keywords."""
    method = scope.get(call.func, v.Attr)
    if not (method and method.name in ("create", "acreate") and call.keywords):
        return None
    models = _queried(program, scope, call, method.base, is_shortcut=False)
    if not models or _takes_other_keywords(program, scope, call, models):
        return None
    heirs = (c for m in models for c in (m.cls, *(() if m.exact else subclasses(program, m.cls))))
    is_for_link = scope.argument(call, None, "through_defaults") != NONE
    return None if is_for_link else tuple(map(ClassValue, heirs))


def _check_call(program: Program, scope: Scope, call: v.Call, method: str) -> Iterator[Verdict]:
    attribute = scope.get(call.func, v.Attr)
    if method in _OF_A_ROW:
        rows = rows_at(program, scope, attribute.base) if attribute and call.keywords else []
        use = Use.FIELD if method == "save" else Use.ATTRIBUTE
        yield from verdicts(program, rows, _listed(program, scope, call, method), use, site=call)
        return
    is_shortcut = method in _SHORTCUTS
    source = (
        scope.argument(call, 0, "klass") if is_shortcut else attribute.base if attribute else NONE
    )
    models = _queried(program, scope, call, source, is_shortcut=is_shortcut)
    if not models:
        return
    annotated, own = annotations_on(program, scope, source), names_added(program, scope, call)
    for use, mentions in _mentions(program, scope, call, method):
        if use is Use.ATTRIBUTE and _takes_other_keywords(program, scope, call, models):
            continue
        names = annotated if use in (Use.PATH, Use.SINGLE_RELATIONS) else frozenset()
        named = (mention for mention in mentions if not overlap({mention.path}, own))
        yield from verdicts(
            program,
            models,
            named,
            use,
            site=call,
            annotated=names if names is None else names | own,
        )


def _mentions(
    program: Program, scope: Scope, call: v.Call, method: str
) -> Iterator[tuple[Use, Iterable[Mention]]]:
    given = call.args[method in _SHORTCUTS :]
    values = [keyword.value for _, keyword in scope.each(call.keywords, v.Keyword)]
    if method in _ORDERING:
        yield Use.PATH, (m for argument in given for m in orderings(program, scope, argument))
    elif method in _RELATING:
        paths = (_prefetched(program, scope, argument) for argument in given)
        yield _RELATING[method], (m for path in paths for m in strings(program, scope, path))
    elif method in _LISTING:
        yield Use.FIELD, _listed(program, scope, call, method)
    elif method in _FETCH_OR_CREATE:
        yield Use.PATH, keywords(scope, call, "defaults", "create_defaults")
        for option in ("defaults", "create_defaults"):
            defaults = keys(scope, scope.argument(call, None, option))  # read when a row is made
            yield Use.ATTRIBUTE, (replace(mention, is_always_read=False) for mention in defaults)
    else:
        yield Use.PATH, (m for part in (*given, *values) for m in references(program, scope, part))
        if method in _FILTERING or method == "update":
            yield Use.FIELD if method == "update" else Use.PATH, keywords(scope, call, "klass")
        elif method not in _COMPUTING:
            named = given if method in _SELECTING else given[:1]
            yield Use.PATH, (m for argument in named for m in strings(program, scope, argument))


def _listed(program: Program, scope: Scope, call: v.Call, method: str) -> Iterator[Mention]:
    position, names = _LISTING[method]
    for name in names:
        yield from strings(program, scope, scope.argument(call, position, name))


def _prefetched(program: Program, scope: Scope, argument: Id) -> Id:
    call = scope.get(argument, v.Call)
    cls = class_at(program, scope, call.func) if call else None
    return scope.argument(call, 0, "lookup") if call and cls and is_of_django(cls) else argument


def rows_at(program: Program, scope: Scope, value_id: Id) -> list[Instance]:
    """The rows that a value may be; none if it may be anything else."""
    found = without_none(type_of(program, scope, value_id))
    atoms = [atom.receiver if type(atom) is Super else atom for atom in found]
    rows = [atom for atom in atoms if type(atom) is Instance and is_model(program, atom.cls)]
    return rows if len(rows) == len(atoms) else []


def _queried(
    program: Program, scope: Scope, call: v.Call, source: Id, *, is_shortcut: bool
) -> list[Instance]:
    """The models of a call, if it is sure to run Django's own method on one of them."""
    callees = type_of(program, scope, call.func)
    functions = [f for f in callees if type(f) is Function and _is_of_framework(f.scopes[-1])]
    if source == NONE or len(functions) < len(callees):
        return []
    holders: Type = tuple(function.receiver for function in functions if function.receiver)
    if holders and not any(models_in(program, holder) for holder in holders):
        holders = _passed(program, scope, source)  # it is declared as a bare `QuerySet`
    models: list[Instance] = []
    for holder in without_none(type_of(program, scope, source)) if is_shortcut else holders:
        queryset = queryset_from(program, holder)[0]
        if type(queryset) is not Instance or not is_queryset(program, queryset):
            return []
        order = ancestry(program, queryset.cls)
        is_plain = all(isinstance(cls, Scope) for cls in order)
        if (
            not is_plain
            or overriding(program, order, *_REWRITING)
            or not models_in(program, queryset)
        ):
            return []
        models += models_in(program, queryset)
    return models


def _passed(program: Program, scope: Scope, queryset: Id) -> Type:
    """What the callers give for the parameter from which a chain of calls starts."""
    while (call := scope.get(scope.origin(queryset), v.Call)) and (
        method := scope.get(call.func, v.Attr)
    ):
        if method.name not in _METHODS:
            return ()
        queryset = method.base
    given = scope.get(scope.origin(queryset), v.Param)
    if given is None or scope.kind != "function" or program.project.paths_with("use:" + scope.name):
        return ()
    arguments = (
        (site.scope, site.match().argument(given.index)) for site in callers(program, scope)
    )
    return join(ANY if at == NONE else type_of(program, caller, at) for caller, at in arguments)


def _is_of_framework(function: Scope) -> bool:
    return (
        is_of_django(function) or function.full_name == "rest_framework.generics.get_object_or_404"
    )


def _takes_other_keywords(
    program: Program, scope: Scope, call: v.Call, models: list[Instance]
) -> bool:
    """A model's own constructor, or a queryset's own `create`, may."""
    heirs = (c for m in models for c in (m.cls, *(() if m.exact else subclasses(program, m.cls))))
    callees = (f.receiver for f in type_of(program, scope, call.func) if type(f) is Function)
    return any(
        init.name == "__init__" and _picks_keywords(init)
        for heir in heirs
        for cls in overriding(program, ancestry(program, heir), "__init__")
        for init in cls.children
    ) or any(overriding(program, ancestry(program, held.cls), "create") for held in callees if held)


def _picks_keywords(init: Scope) -> bool:
    """Whether a constructor does more with its keywords than to spread them."""
    parameters = init.header.parameters[1:]
    if not parameters or any(parameter.kind not in VARIADIC for parameter in parameters):
        return True
    spread = {word.value for word in init.values if type(word) is v.Keyword and not word.name}
    reads = init.each(range(len(init.values)), v.Local)
    return init.module.is_stub or any(
        read.name == parameters[-1].name and number not in spread for number, read in reads
    )
