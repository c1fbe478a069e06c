"""Follows a path such as `author__name__iexact` through models, as Django does."""

import re
from enum import Enum, auto

from msgspec import Struct

from smellscan.absence.doubts import Wanted
from smellscan.absence.library_search import has_line
from smellscan.absence.stores import store_doubt
from smellscan.core.exemption import Reason
from smellscan.dataflow.evaluate import constant, overlap
from smellscan.facts import values as v
from smellscan.frameworks.arguments import calls_spelled, texts_given
from smellscan.frameworks.django.additions import (
    is_shared,
    may_be_added,
    may_have_unread_fields,
    plugged_in,
)
from smellscan.frameworks.django.fields import (
    Field,
    Link,
    assigned,
    class_at,
    fields_of,
    is_abstract,
    is_primary_key,
    overriding,
)
from smellscan.frameworks.django.members import model_may_have
from smellscan.frameworks.django.relations import reverse_relations, target_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, subclasses
from smellscan.program.types.inference import evaluators
from smellscan.program.types.members import member_type
from smellscan.program.types.model import ClassValue

_LOOKUPS = tuple(
    """exact iexact gt gte lt lte in contains icontains startswith istartswith endswith iendswith
    range isnull regex iregex""".split()  # noqa: SIM905
)
_OF_A_DATE = ("year", "iso_year", "quarter", "month", "week", "day", "week_day", "iso_week_day")
_OF_A_TIME = ("hour", "minute", "second")
_TRANSFORMS = {
    "django.DateTimeField": ("date", "time", *_OF_A_DATE, *_OF_A_TIME),
    "django.DateField": _OF_A_DATE,
    "django.TimeField": _OF_A_TIME,
}
_FREE_FORM = ("django.JSONField", "django.GeneratedField", "django.CompositePrimaryKey")


class Unproven(Reason):
    """Why a name that no field shows may still be accepted."""

    ANNOTATED = "annotated"
    UNREAD_FIELDS = "unread-fields"
    INSTALLED_APP = "installed-app"
    REGISTERED_LOOKUP = "registered-lookup"


class Use(Enum):
    """What a name is taken for."""

    PATH = auto()  # fields across relations, then transforms and a lookup
    SINGLE_RELATIONS = auto()  # `select_related`
    ACCESSORS = auto()  # `prefetch_related`
    FIELD = auto()  # one of the model's own
    ANY_FIELD = auto()  # `_meta.get_field`, which also knows the far ends of relations
    ATTRIBUTE = auto()  # those, or anything else that the class has


class Refusal(Struct, frozen=True):
    """The part of a path at which Django gives up."""

    model: Scope
    name: str
    message: str
    choices: tuple[str, ...]


class _Step(Struct, frozen=True):
    field: Field
    target: Scope | None
    is_single: bool


Outcome = Refusal | Unproven | None


@query(on_cycle=None)
def follow_path(program: Program, model: Scope, is_exact: bool, path: str, use: Use) -> Outcome:
    """None if a model, or one below it that it may stand for, takes a path."""
    below = subclasses(program, model) if not is_exact and model.module.in_project else ()
    is_open = is_abstract(program, model) and not below
    parts = [path] if use in (Use.FIELD, Use.ANY_FIELD, Use.ATTRIBUTE) else path.split("__")
    outcomes = [_follow(program, cls, parts, use) for cls in (model, *below)]
    if None in outcomes:
        return None
    doubts = (outcome for outcome in outcomes if type(outcome) is Unproven)
    return Unproven.UNREAD_FIELDS if is_open else next(doubts, outcomes[0])


def _follow(program: Program, model: Scope, parts: list[str], use: Use) -> Outcome:
    previous: _Step | None = None
    for position, name in enumerate(parts):
        step = _step(program, model, name, use)
        if step is None:
            if previous and use is Use.PATH and name in _LOOKUPS:
                return None
            return _missing(program, model, name, use, is_after_relation=previous is not None)
        rest, field = parts[position + 1 :], step.field
        if not field.classes or field.link is Link.GENERIC_KEY:
            return None
        if use is Use.SINGLE_RELATIONS and not step.is_single:
            kind = "leads to many rows" if field.link else "is not a relation"
            return Refusal(model, name, f"`{model.name}.{name}` {kind}, so it cannot be joined", ())
        if field.link is None:
            return _lookups(program, model, field, rest) if use is Use.PATH else None
        if step.target is None or is_abstract(program, step.target):
            return None
        model, previous = step.target, step
    return None


def _step(program: Program, model: Scope, name: str, use: Use) -> _Step | None:
    fields = fields_of(program, model)
    field = fields.get(name)
    if name == "pk" and use is not Use.SINGLE_RELATIONS:
        keys = (f for f in fields.values() if is_primary_key(program, f) or f.parent)
        field = next(keys, None) or fields.get("id") or Field(name, model)
    elif field is None and name.endswith("_id") and (key := fields.get(name[:-3])):
        field = key if key.is_key or not key.classes else None
    if field:
        return _Step(field, target_of(program, model, field), field.is_key)
    if use is not Use.FIELD:
        for reverse in reverse_relations(program, model, with_libraries=is_shared(program, model)):
            own = reverse.accessor if use is Use.ACCESSORS else reverse.query_name
            is_back = reverse.field.parent and reverse.model is model  # a child's own link
            if own == name and reverse.target and not is_back:
                return _Step(reverse.field, reverse.model, reverse.field.link is Link.ONE_TO_ONE)
    return None


def _missing(
    program: Program, model: Scope, name: str, use: Use, *, is_after_relation: bool
) -> Outcome:
    by_attribute = use in (Use.ACCESSORS, Use.ATTRIBUTE)
    if by_attribute and member_type(evaluators(program)[0], ClassValue(model), name) is not None:
        return None
    if (
        may_have_unread_fields(program, model)
        or may_be_added(program, model, name)
        or (
            by_attribute and store_doubt(program, ClassValue(model), Wanted(name, is_on_class=True))
        )
        or (name == "id" and is_abstract(program, model))
        or (use is Use.ACCESSORS and model_may_have(program, model, name, is_called=False))
    ):
        return Unproven.UNREAD_FIELDS
    reverses = [] if use is Use.FIELD else [*reverse_relations(program, model, with_libraries=True)]
    names = [r.accessor if use is Use.ACCESSORS else r.query_name for r in reverses]
    if overlap(
        {name}, frozenset(n for n, r in zip(names, reverses, strict=True) if not r.field.parent)
    ):
        return Unproven.UNREAD_FIELDS
    if use is not Use.FIELD and is_shared(program, model) and plugged_in(program) is None:
        return Unproven.INSTALLED_APP
    if is_after_relation and use is Use.PATH and _is_registered(program, name):
        return Unproven.REGISTERED_LOOKUP
    kind = "relation" if use in (Use.ACCESSORS, Use.SINGLE_RELATIONS) else "field"
    known = (own for own, r in zip(names, reverses, strict=True) if r.target and own.isidentifier())
    choices = (*fields_of(program, model), *known)
    return Refusal(model, name, f"`{model.name}` has no {kind} `{name}`", choices)


def _lookups(program: Program, model: Scope, field: Field, names: list[str]) -> Outcome:
    if not names or not field.classes.isdisjoint(_FREE_FORM):
        return None
    transforms = next((found for cls, found in _TRANSFORMS.items() if cls in field.classes), ())
    name = next((name for name in names if name not in (*_LOOKUPS, *transforms)), None)
    if name is None:
        return None
    call = field.scope.get(field.call, v.Call)
    cls = class_at(program, field.scope, call.func) if call else None
    order = ancestry(program, cls) if cls else ()
    if (
        (call is not None and not (order and all(isinstance(base, Scope) for base in order)))
        or any(own.startswith("django.contrib.") for own in field.classes)
        or overriding(program, order, "get_lookup", "get_transform", "contribute_to_class")
        or _is_registered(program, name)
    ):
        return Unproven.REGISTERED_LOOKUP
    message = f"`{model.name}.{field.name}` has no lookup or transform `{name}`"
    return Refusal(model, name, message, (*_LOOKUPS, *transforms))


@query(on_cycle=True)
def _is_registered(program: Program, name: str) -> bool:
    """Whether the project, or a library that it uses, has a lookup or transform of some name."""
    project = program.project
    if any("lookup_name" in scope.body.bindings for scope in project.scopes_with("text:" + name)):
        return True
    if overlap({name}, texts_given(program, "register_lookup", 1, "lookup_name")):
        return True
    for scope, call in calls_spelled(program, "register_lookup"):
        cls = class_at(program, scope, scope.argument(call, 0, "lookup"))
        place = assigned(program, cls, "lookup_name") if cls else None
        if place is None or constant(program, *place) in (name, ...):
            return True
    if name in ("search", "unaccent") or name.startswith("trigram_"):
        return True  # `django.contrib.postgres` registers them on text fields
    pattern = rf"lookup_name\b.*[\"']{re.escape(name)}[\"']"
    packages = (package for package in plugged_in(program) or () if package != "django")
    return any(has_line(program, package, name, pattern) for package in packages)
