"""The members of a model: its fields' values, what each field brings, relations and managers."""

from smellscan.dataflow.evaluate import overlap
from smellscan.facts.values import NONE
from smellscan.frameworks.django.additions import (
    is_shared,
    may_be_added,
    may_be_plugged_in,
    may_have_unread_fields,
)
from smellscan.frameworks.django.annotations import may_be_on_row
from smellscan.frameworks.django.fields import (
    Field,
    Link,
    fields_of,
    is_abstract,
    is_primary_key,
    lineage,
    meta_option,
    source_of,
)
from smellscan.frameworks.django.managers import DYNAMIC, default_manager, manager_type, managers_of
from smellscan.frameworks.django.relations import reverse_relations, target_of
from smellscan.frameworks.django.tables import kind_of
from smellscan.frameworks.schema import Kind
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.program.types.model import NONE_TYPE, ClassValue, Instance, Type, join

_GIVEN = frozenset(
    """DoesNotExist MultipleObjectsReturned NotUpdated _meta _default_manager _base_manager
    _prefetched_objects_cache""".split()  # noqa: SIM905
)
_CLASS_OF_KIND = {
    Kind.TEXT: "builtins.str",
    Kind.INTEGER: "builtins.int",
    Kind.FLOAT: "builtins.float",
    Kind.DECIMAL: "decimal.Decimal",
    Kind.BOOLEAN: "builtins.bool",
    Kind.DATE: "datetime.date",
    Kind.DATETIME: "datetime.datetime",
}
_CLASS_OF_FIELD = {
    "django.ImageField": "django.db.models.fields.files.ImageFieldFile",
    "django.FileField": "django.db.models.fields.files.FieldFile",
    "django.UUIDField": "uuid.UUID",
    "django.DurationField": "datetime.timedelta",
    "django.TimeField": "datetime.time",
}


def model_member(program: Program, owner: Instance | ClassValue, name: str) -> Type | None:
    """The type of what Django makes of a model's declarations."""
    model = owner.cls
    bodies = (source_of(program, cls) for cls in known_ancestors(program, model))
    binder = next((body for body in bodies if name in body.body.bindings), None)
    field, found = fields_of(program, model).get(name), None
    if field and field.classes and binder in (None, field.scope):
        found = _value(program, model, field) if type(owner) is Instance else DYNAMIC
    elif name in managers_of(program, model) or name == "_default_manager":
        manager = managers_of(program, model).get(name) or default_manager(program, model)
        is_exact = owner.exact and not is_abstract(program, model)
        found = manager_type(manager, Instance(model, exact=is_exact))
    elif binder is None:
        return _brought(program, owner, name)
    elif name != "Meta" and binder.module.in_project:  # such as its choices
        inner = [child for child in binder.children if child.name == name]
        is_plain = inner and inner[-1].kind == "class" and not inner[-1].header.decorators
        found = (ClassValue(inner[-1]),) if is_plain else None
    is_open = found and not owner.exact and model.module.in_project
    below = subclasses(program, model) if is_open else ()
    return DYNAMIC if any(name in cls.body.bindings for cls in below) else found


def model_may_have(program: Program, model: Scope, name: str, *, is_called: bool) -> bool:
    """Whether a name that `model_member` does not show may be there all the same."""
    if name in _GIVEN or may_be_added(program, model, name):
        return True
    fields = fields_of(program, model).values()
    if any(not field.classes and name in _names_brought(field) for field in fields):
        return True
    if name == "objects" and (
        may_have_unread_fields(program, model) or any(not field.classes for field in fields)
    ):
        return True
    if name in ("get_next_in_order", "get_previous_in_order"):
        return "_order" in fields_of(program, model) or is_abstract(program, model)
    if is_abstract(program, model) and (
        name in ("id", "objects")
        # It is for other projects, whose models bring their own fields.
        or all(is_abstract(program, heir) for heir in subclasses(program, model))
    ):
        return True
    for reverse in reverse_relations(program, model, with_libraries=True):
        own = reverse.model.name.lower()
        is_order = name in (f"get_{own}_order", f"set_{own}_order")
        ordered_by = (
            meta_option(program, reverse.model, "order_with_respect_to") if is_order else None
        )
        if ordered_by in (reverse.field.name, ...) or overlap(
            {name}, frozenset({reverse.accessor})
        ):
            return True
    if is_shared(program, model) and may_be_plugged_in(program, name):
        return True
    return not is_called and may_be_on_row(program, lineage(program, model), name)


def _names_brought(field: Field) -> tuple[str, ...]:
    name = field.name
    return f"{name}_id", f"get_{name}_display", f"get_next_by_{name}", f"get_previous_by_{name}"


def _brought(program: Program, owner: Instance | ClassValue, name: str) -> Type | None:
    """What comes with a field of this model, or with one that leads to it."""
    model, is_row = owner.cls, type(owner) is Instance
    for field in fields_of(program, model).values():
        if field.name in name and name in (names := _names_brought(field)):
            has_choices = field.argument("choices") != NONE or field.argument("") != NONE
            is_foreign = any(not cls.startswith(("django.", "builtins.")) for cls in field.classes)
            is_dated = kind_of(field) in (Kind.DATE, Kind.DATETIME) or is_foreign
            if (field.is_key, has_choices or is_foreign, is_dated, is_dated)[names.index(name)]:
                return DYNAMIC
    for reverse in reverse_relations(program, model, with_libraries=is_shared(program, model)):
        if reverse.accessor == name and reverse.target:
            is_single = reverse.field.link is Link.ONE_TO_ONE
            if not is_row:
                return DYNAMIC
            return (Instance(reverse.model),) if is_single else _related(program, reverse.model)
    return None


def _related(program: Program, model: Scope) -> Type:
    row = Instance(model, exact=not is_abstract(program, model))
    return manager_type(default_manager(program, model), row, is_related=True)


def _value(program: Program, model: Scope, field: Field) -> Type:
    found = DYNAMIC
    if field.link:
        target = target_of(program, model, field)
        if target and not field.is_key:
            return DYNAMIC if field.is_custom else _related(program, target)
        found = (Instance(target),) if target else DYNAMIC
    elif not field.is_custom and field.argument("choices") == NONE:  # it may hold an enum's member
        special = (cls for own, cls in _CLASS_OF_FIELD.items() if own in field.classes)
        if dotted := _CLASS_OF_KIND.get(kind_of(field)) or next(special, None):
            found = instance_of(program, dotted)
    is_file = "django.FileField" in field.classes
    may_be_none = field.option(program, "null") is True and not is_file
    return join((found, NONE_TYPE)) if may_be_none and not is_primary_key(program, field) else found
