"""The tables and columns that models map to."""

from collections.abc import Iterator

from smellscan.dataflow.evaluate import constant
from smellscan.facts.values import NONE
from smellscan.frameworks.django.additions import may_have_unread_fields
from smellscan.frameworks.django.fields import (
    Field,
    Link,
    fields_of,
    is_abstract,
    is_primary_key,
    is_proxy,
    local_fields,
    meta_option,
)
from smellscan.frameworks.django.relations import app_label, project_models, target_of
from smellscan.frameworks.django.settings import setting
from smellscan.frameworks.schema import Column, Kind, Table
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

# A class comes before its bases. Subclasses are listed for where Django is not installed.
_KINDS = {
    Kind.DATETIME: ("DateTimeField",),
    Kind.DATE: ("DateField",),
    Kind.TEXT: ("CharField", "TextField", "EmailField", "SlugField", "URLField"),
    Kind.INTEGER: ("IntegerField", "AutoField", "BigAutoField", "PositiveIntegerField"),
    Kind.FLOAT: ("FloatField",),
    Kind.DECIMAL: ("DecimalField",),
    Kind.BOOLEAN: ("BooleanField",),
    Kind.JSON: ("JSONField",),
}
_WITHOUT_COLUMN = (Link.MANY_TO_MANY, Link.GENERIC_KEY, Link.GENERIC_RELATION)


@query(on_cycle=())
def tables(program: Program) -> tuple[Table, ...]:
    """Those of the project's concrete models, and of their many-to-many fields."""
    return tuple(
        table
        for model in project_models(program)
        if not (is_abstract(program, model) or is_proxy(program, model))
        for table in _tables_of(program, model)
    )


def kind_of(field: Field) -> Kind:
    """What a field's column holds."""
    for kind, classes in () if field.is_custom else _KINDS.items():
        if any(f"django.{name}" in field.classes for name in classes):
            return kind
    return Kind.OTHER


def column_behind(program: Program, model: Scope, name: str) -> Column | None:
    """The column of a field, given by its name, its `_id` name or `pk`."""
    for field in fields_of(program, model).values():
        is_key = name == "pk" and (field.name == "id" or is_primary_key(program, field))
        if is_key or name == field.name or (field.is_key and name == f"{field.name}_id"):
            return _column(program, field)
    return None


def _column(program: Program, field: Field) -> Column | None:
    is_virtual = "django.CompositePrimaryKey" in field.classes or (
        "django.RelatedField" in field.classes
        and field.classes.isdisjoint(("django.ForeignKey", "django.OneToOneField"))
    )
    if is_virtual or not field.classes or field.link in _WITHOUT_COLUMN:
        return None
    name, null = field.option(program, "db_column"), field.option(program, "null", False)
    kind = kind_of(field)
    return Column(
        name=name if isinstance(name, str) else field.name + "_id" * field.is_key,
        location=field.location,
        kind=kind,
        is_reference=field.is_key and not field.is_custom,
        is_nullable=None if null is ... or (field.is_custom and not null) else bool(null),
        is_aware=uses_time_zones(program) if kind is Kind.DATETIME else None,
    )


@query(on_cycle=None)
def uses_time_zones(program: Program) -> bool | None:
    """`USE_TZ`, which is on by default from Django 5."""
    found = setting(program, "USE_TZ")
    given = {constant(program, *place) for place in found.places}
    if given or found.is_open:
        return True in given if given in ({True}, {False}) else None
    installed = program.libraries.distribution("django")
    return not installed.version.startswith(("2.", "3.", "4.")) if installed else None


def _tables_of(program: Program, model: Scope) -> Iterator[Table]:
    name = meta_option(program, model, "db_table")
    if name is ...:
        return
    name = str(name or f"{app_label(program, model)}_{model.name.lower()}").strip('"')
    fields = local_fields(program, model).values()
    columns = [column for field in fields if (column := _column(program, field))]
    is_managed = meta_option(program, model, "managed", True) is True
    is_open = may_have_unread_fields(program, model) or any(
        field.is_custom or field.option(program, "db_column") is ... for field in fields
    )
    yield Table(
        name=name,
        location=model.name_location,
        columns=tuple(columns),
        is_closed=not is_open,
        model=model,
        is_managed=is_managed,
    )
    for field in fields:
        if field.link is Link.MANY_TO_MANY and field.argument("through") == NONE:
            yield from _link_table(program, model, field, name, is_managed=is_managed)


def _link_table(
    program: Program, model: Scope, field: Field, table: str, *, is_managed: bool
) -> Iterator[Table]:
    name, target = field.option(program, "db_table"), target_of(program, model, field)
    ends = [model.name.lower(), *([target.name.lower()] if target else [])]
    if ends[1:] == ends[:1]:
        ends = [f"from_{ends[0]}", f"to_{ends[0]}"]
    columns = ("id", *(f"{end}_id" for end in ends))
    if name is not ...:
        yield Table(
            name=str(name or f"{table}_{field.name}"),
            location=field.location,
            columns=tuple(Column(name=column, location=field.location) for column in columns),
            is_closed=target is not None,
            is_managed=is_managed,
        )
