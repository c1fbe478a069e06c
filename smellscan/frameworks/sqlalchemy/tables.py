"""The tables that models and `Table(...)` declare."""

from collections.abc import Iterable, Iterator

from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import constant
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.arguments import calls_spelled
from smellscan.frameworks.schema import Column, Table
from smellscan.frameworks.sqlalchemy.bases import FLASK_MODEL, has_foreign_base
from smellscan.frameworks.sqlalchemy.columns import mapped_column, table_column
from smellscan.frameworks.sqlalchemy.mapping import (
    COLUMN_MAKERS,
    Attribute,
    Role,
    attributes,
    is_mapped,
    is_mapped_from_elsewhere,
    is_sqlmodel,
    mapped_parent,
    models,
    own_ancestors,
)
from smellscan.frameworks.sqlalchemy.names import Site, site_at
from smellscan.program.names.resolution import Unresolved
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store import roles
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, ancestry, subclasses

_FILLING = ("reflect", "automap_base", "to_metadata", "tometadata")
_TAKING_METADATA = ("metadata", "target_metadata")
SHARED = ""  # in place of a table's name: the class is stored in its parent's
_SPLIT_OTHERWISE = regex(r"[A-Z](?![A-Za-z])")  # by version 2 of Flask-SQLAlchemy
_WORD_START = regex(r"((?<=[a-z0-9])[A-Z]|(?!^)[A-Z](?=[a-z]))")


@query(on_cycle=())
def tables(program: Program) -> tuple[Table, ...]:
    """All whose names are known."""
    of_models = (model_table(program, cls) for cls in models(program))
    written = (written_table(program, site) for site in sites_named(program, "Table"))
    return tuple(filter(None, (*of_models, *written)))


def sites_named(program: Program, name: str) -> Iterator[Site]:
    """The project's calls of one of SQLAlchemy's functions or classes."""
    for spelling in spellings(program, name):
        for scope in program.project.scopes_with("call:" + spelling):
            sites = (site_at(program, scope, at) for at, _ in scope.calls_named(spelling))
            yield from (site for site in sites if site and site.name == name)


def written_table(program: Program, site: Site) -> Table | None:
    """What a call of `Table` declares."""
    name, scope = site.option(program, "name", 0), site.scope
    if not isinstance(name, str):
        return None
    columns = [table_column(program, column) for column in site.inner(program, "Column")]
    parts = [site_at(program, scope, argument) for argument in site.call.args[2:]]
    reflecting = ("autoload", "autoload_with", "extend_existing")
    is_partial = scope.module.role is roles.Role.MIGRATION or any(
        site.argument(None, keyword) != NONE for keyword in reflecting
    )
    is_read = all(columns) and all(parts) and not site.is_spread and not _has_late_columns(program)
    return Table(
        name=name,
        location=scope.head(site.id),
        columns=tuple(filter(None, columns)),
        is_closed=is_read and not is_partial,
        is_managed=not is_partial and scope.kind != "function",
        registry=_separate_metadata(program, scope, site.argument(1, "metadata")),
    )


def _separate_metadata(program: Program, scope: Scope, value_id: Id) -> Location | None:
    """Where a `MetaData` is made that neither Alembic nor a declarative base is given."""
    site = site_at(program, scope, value_id) if value_id != NONE else None
    if not site or site.name != "MetaData" or _is_given(program, scope.last_name(value_id)):
        return None
    return site.scope.head(site.id)


@query(on_cycle=True)
def _is_given(program: Program, name: str) -> bool:
    """Whether something of a name is passed or assigned as the metadata, alone or in a list."""
    for scope in program.project.scopes_with("use:" + name):
        for value in scope.values:
            if isinstance(value, (v.Keyword, v.Bound)) and value.name in _TAKING_METADATA:
                listed = scope.get(value.value, v.Display)
                if name in map(scope.last_name, listed.items if listed else [value.value]):
                    return True
    return False


@query(on_cycle=None)
def model_table(program: Program, cls: Scope) -> Table | None:
    """The table that a model declares, with the columns of the subclasses that share it."""
    name = table_name(program, cls)
    if not name:
        return None
    heirs = (heir for heir in subclasses(program, cls) if is_mapped(program, heir))
    sharing = [cls, *(heir for heir in heirs if table_owner(program, heir) is cls)]
    columns: dict[str, Column] = {}
    is_closed = not _has_late_columns(program)
    for model in sharing:
        is_closed &= Unresolved not in map(type, ancestry(program, model))
        is_closed &= not is_mapped_from_elsewhere(program, model)
        for attribute in own_attributes(program, model):
            if attribute.role is Role.COLUMN and (
                found := mapped_column(program, model, attribute)
            ):
                columns.setdefault(found.name, found)
            elif attribute.role in (Role.COLUMN, Role.UNREAD):
                is_closed = False
        for part in table_arguments(program, model):
            extra = table_column(program, part) if part and part.name == "Column" else None
            columns |= {extra.name: extra} if extra else {}
    is_bound = any("__bind_key__" in base.body.bindings for base in own_ancestors(program, cls))
    return Table(
        name=name,
        location=cls.name_location,
        columns=tuple(columns.values()),
        is_closed=is_closed and not _is_extended(cls),
        model=cls,
        is_managed=not (is_bound or is_mapped_from_elsewhere(program, cls))
        and cls.outer.kind != "function"
        and cls.module.role is not roles.Role.MIGRATION,
    )


def column_names(program: Program, cls: Scope) -> set[str]:
    """What the database calls the columns of a model's table."""
    table = model_table(program, table_owner(program, cls))
    return {column.name for column in table.columns} if table else set()


@query(on_cycle=True)
def has_unread_tables(program: Program) -> bool:
    """Whether the metadata may hold more than `tables`: reflected, computed or a library's."""
    project = program.project
    if any(project.paths_with("call:" + name) for name in _FILLING) or any(
        len(call.args) == 3 and scope.path(call.func) == "type"
        for scope, call in calls_spelled(program, "type")
        if not scope.module.is_test
    ):
        return True
    written = (
        site
        for site in sites_named(program, "Table")
        if site.scope.module.role is roles.Role.SHIPPED
    )
    if not all(written_table(program, site) for site in written):
        return True
    declaring = (scope for maker in COLUMN_MAKERS for scope in project.scopes_with("call:" + maker))
    for cls in dict.fromkeys((*models(program), *declaring)):
        if cls.kind != "class" or cls.module.role is roles.Role.MIGRATION:
            continue
        if Unresolved in map(type, ancestry(program, cls)) or has_foreign_base(program, cls):
            return True
        is_unnamed = is_mapped(program, cls) and table_name(program, cls) is None
        if is_unnamed and "__table__" not in cls.body.bindings:
            return True
    return False


def own_attributes(program: Program, cls: Scope) -> list[Attribute]:
    """Those that it does not get from a mapped parent."""
    parent = mapped_parent(program, cls)
    inherited = ancestry(program, parent) if parent else ()
    return [each for each in attributes(program, cls).values() if each.holder not in inherited]


def table_owner(program: Program, cls: Scope) -> Scope:
    """The model whose table a model is stored in."""
    while table_name(program, cls) == SHARED and (parent := mapped_parent(program, cls)):
        cls = parent
    return cls


@query(on_cycle=None)
def table_name(program: Program, cls: Scope) -> str | None:
    """The name of a model's table, or SHARED; None if that is not known."""
    ancestors, parent = own_ancestors(program, cls), mapped_parent(program, cls)
    if "__table__" in cls.body.bindings:
        return None
    for base in ancestors:
        for _, bound in base.each(base.body.bindings.get("__tablename__", ())[-1:], v.Bound):
            if defined := base.get(bound.value, v.Defined):
                method = base.children[defined.index]
                returned = method.body.returns
                return _worked_out(method, returned[0], cls.name) if len(returned) == 1 else None
            if bound.value != NONE and not (parent and base in ancestry(program, parent)):
                name = constant(program, base, bound.value)
                return name if isinstance(name, str) else SHARED if name is None else None
    if is_sqlmodel(program, cls):
        return cls.name.lower()
    has_key = any(each.option(program, "primary_key") for each in own_attributes(program, cls))
    if FLASK_MODEL in ancestor_names(program, cls) and (has_key or not parent):
        installed = program.libraries.distribution("flask_sqlalchemy")
        if installed and installed.version.startswith("2.") and _SPLIT_OTHERWISE.search(cls.name):
            return None
        return _WORD_START.sub(r"_\1", cls.name).lower().lstrip("_")
    return SHARED if parent else None


def _worked_out(method: Scope, value_id: Id, class_name: str) -> str | None:
    """A name that a `declared_attr` makes of `cls.__name__`."""
    value = method.get(method.origin(value_id), v.Value)
    parts: list[Id] = []
    if type(value) is v.Const:
        return value.value if isinstance(value.value, str) else None
    if type(value) is v.Attr and value.name == "__name__":
        is_own = method.get(method.origin(value.base), v.Param)
        return class_name if is_own else None
    if type(value) is v.Call and (called := method.get(value.func, v.Attr)):
        text = _worked_out(method, called.base, class_name) if called.name == "lower" else None
        return text and text.lower()
    if type(value) is v.FString:
        parts = value.parts
    elif type(value) is v.Formatted and not value.conversion and value.spec == NONE:
        parts = [value.value]
    elif type(value) is v.Binary and value.op == "+":
        parts = [value.left, value.right]
    texts = [_worked_out(method, part, class_name) for part in parts]
    return "".join(filter(None, texts)) if texts and None not in texts else None


def table_arguments(program: Program, cls: Scope) -> list[Site | None]:
    """The calls in a class's own `__table_args__`; None for any other item but its options."""
    binding = cls.body.bindings.get("__table_args__", [NONE])[-1]
    display = cls.get(cls.origin(binding), v.Display)
    items = (item for item in display.items if not cls.get(item, v.DictDisplay)) if display else ()
    return [site_at(program, cls, item) for item in items]


def _is_extended(cls: Scope) -> bool:
    return any(type(value) is v.Const and value.value == "extend_existing" for value in cls.values)


def late_declarations(program: Program, makers: Iterable[str]) -> Iterator[tuple[Site, Id]]:
    """What shipped code declares on a class or a table that is already made, and how it does."""
    for maker in makers:
        for scope in program.project.scopes_with("call:" + maker):
            if scope.kind == "class" or scope.module.role is not roles.Role.SHIPPED:
                continue
            given = [(store.value, store.target) for store in scope.body.stores]
            for call_id, call in scope.calls():
                if scope.last_name(call_id) in ("append_column", "setattr"):
                    given += ((argument, call_id) for argument in call.args)
            for value_id, means in given:
                if (site := site_at(program, scope, value_id)) and site.scope is scope:
                    yield from [(site, means)] if site.name == maker else []


@query(on_cycle=True)
def _has_late_columns(program: Program) -> bool:
    return any(late_declarations(program, COLUMN_MAKERS))
