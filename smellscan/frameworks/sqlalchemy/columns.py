"""What a column is called, and what a row that is loaded from it holds."""

from collections.abc import Iterator, Sequence

from smellscan.dataflow.evaluate import constant
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.schema import Column, Kind
from smellscan.frameworks.sqlalchemy.mapping import Attribute, own_ancestors
from smellscan.frameworks.sqlalchemy.names import Site, assigned, library_name, site_at
from smellscan.program.names.resolution import defined_scopes, library_class, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.model import Instance, Type, is_known, without_none

Typed = tuple[Scope, Id]  # where the type of a column is written
_LOADED_AS = {
    "builtins.str": "String Text Unicode UnicodeText VARCHAR NVARCHAR CHAR NCHAR TEXT CLOB CITEXT"
    " LONGTEXT MEDIUMTEXT TINYTEXT AutoString",
    "builtins.int": "Integer BigInteger SmallInteger INT INTEGER BIGINT SMALLINT MEDIUMINT TINYINT",
    "builtins.float": "Float FLOAT Double DOUBLE_PRECISION",
    "decimal.Decimal": "Numeric NUMERIC DECIMAL",
    "builtins.bool": "Boolean BOOLEAN",
    "builtins.bytes": "LargeBinary BLOB BYTEA BINARY VARBINARY",
    "datetime.date": "Date DATE",
    "datetime.datetime": "DateTime DATETIME TIMESTAMP",
    "datetime.time": "Time TIME",
    "datetime.timedelta": "Interval INTERVAL",
}
_CLASSES = {name: cls for cls, names in _LOADED_AS.items() for name in names.split()}
_KINDS = {
    "builtins.str": Kind.TEXT,
    "builtins.int": Kind.INTEGER,
    "builtins.float": Kind.FLOAT,
    "decimal.Decimal": Kind.DECIMAL,
    "builtins.bool": Kind.BOOLEAN,
    "datetime.date": Kind.DATE,
    "datetime.datetime": Kind.DATETIME,
}
_NOT_TYPES = ("ForeignKey", "Sequence", "Identity", "Computed", "CheckConstraint", "ColumnDefault")
_POSTGRES_DRIVERS = ("psycopg", "psycopg2", "asyncpg", "pg8000")


def table_column(program: Program, site: Site) -> Column | None:
    """The column that a `Table` is given, if its name is known."""
    name = site.option(program, "name", 0)
    if not isinstance(name, str):
        return None
    typed = _written_type(program, [site])
    loaded = _loaded(program, typed) if typed else ()
    return Column(
        name=name,
        location=site.scope.head(site.id),
        kind=_kind(program, typed, loaded),
        is_nullable=_is_nullable(program, [site], True),
        is_aware=_is_aware(program, typed) if _is_of(loaded, "datetime.datetime") else None,
    )


@query(on_cycle=None)
def mapped_column(program: Program, cls: Scope, attribute: Attribute) -> Column | None:
    """The column behind an attribute, if its name is known."""
    name = _column_name(program, attribute)
    if name is None:
        return None
    sites, declared = attribute.sites, attribute.declared(program)
    typed, loaded = _written_type(program, sites), loaded_type(program, cls, attribute)
    is_optional: bool | None = True
    if declared and not (sites and sites[0].name == "Column"):
        is_optional = without_none(declared) != declared or (False if is_known(declared) else None)
    is_aware = None
    if _is_of(loaded, "datetime.datetime"):
        is_aware = _is_aware(program, typed) if typed else _is_aware_by_default(program, cls)
    return Column(
        name=name,
        location=attribute.location,
        kind=_kind(program, typed, loaded),
        is_nullable=_is_nullable(program, sites, is_optional),
        is_aware=is_aware,
    )


def loaded_type(program: Program, cls: Scope, attribute: Attribute) -> Type:
    """The class of a column's values; empty if the column does not decide that."""
    if typed := _written_type(program, attribute.sites):
        return _loaded(program, typed)
    declared = without_none(attribute.declared(program))
    only = declared[0] if len(declared) == 1 else None
    if type(only) is not Instance or any(site.is_spread for site in attribute.sites):
        return ()
    is_plain = only.cls.full_name in _LOADED_AS and only.literal is None
    is_plain = is_plain and not _is_remapped(program, cls, only.cls)
    return declared if is_plain or "enum.Enum" in ancestor_names(program, only.cls) else ()


def foreign_keys(program: Program, sites: Sequence[Site]) -> Iterator[tuple[Site, Id]]:
    """Where a column names the one that it refers to."""
    for site in sites:
        if site.name == "Field" and (target := site.argument(None, "foreign_key")) != NONE:
            yield site, target
        yield from ((key, key.argument(0, "column")) for key in site.inner(program, "ForeignKey"))


def _column_name(program: Program, attribute: Attribute) -> str | None:
    for site in attribute.sites:
        name = site.argument(None, "name")
        first = site.argument(0) if site.name != "Field" else NONE
        if name != NONE or (first != NONE and _is_name(program, site.scope, first)):
            text = constant(program, site.scope, first if name == NONE else name)
            return text if isinstance(text, str) else None
        if any(site.scope.each(site.call.args[:1], v.Starred)):
            return None
    return attribute.name


def _is_name(program: Program, scope: Scope, argument: Id) -> bool:
    return type(scope.values[argument]) in (v.FString, v.Binary) or isinstance(
        constant(program, scope, argument), str
    )


def _written_type(program: Program, sites: Sequence[Site]) -> Typed | None:
    for site in sites:
        scope = site.scope
        named = (site.argument(None, keyword) for keyword in ("type_", "sa_type"))
        for argument in (*named, *(site.call.args if site.name != "Field" else ())):
            if argument == NONE or _is_name(program, scope, argument):
                continue
            made = site_at(program, scope, argument)
            if made is None or made.name not in _NOT_TYPES:
                return assigned(program, scope, argument)
    return None


def _type_name(program: Program, typed: Typed) -> str:
    made = site_at(program, *typed)
    return made.name if made else library_name(program, *typed)


def _loaded(program: Program, typed: Typed) -> Type:
    made, name = site_at(program, *typed), _type_name(program, typed)
    if made and name in ("Enum", "ENUM") and (first := made.argument(0)) != NONE:
        if isinstance(made.scope.literal(first), str):
            return instance_of(program, "builtins.str")
        named = defined_scopes(reference_symbols(program, made.scope, first))
        return tuple(Instance(cls) for cls in named if cls.kind == "class")
    loaded = _CLASSES.get(name)
    if made and loaded in ("builtins.float", "decimal.Decimal"):
        as_decimal = made.option(program, "asdecimal", 1 if loaded == "builtins.float" else 3)
        choices = {None: loaded, True: "decimal.Decimal", False: "builtins.float"}
        loaded = choices.get(as_decimal) if isinstance(as_decimal, bool | None) else None
    return instance_of(program, loaded) if loaded else ()


def _is_of(loaded: Type, name: str) -> bool:
    return len(loaded) == 1 and type(loaded[0]) is Instance and loaded[0].cls.full_name == name


def _kind(program: Program, typed: Typed | None, loaded: Type) -> Kind:
    name = _type_name(program, typed) if typed else ""
    if name in ("JSON", "JSONB"):
        return Kind.JSON
    return next((kind for cls, kind in _KINDS.items() if _is_of(loaded, cls)), Kind.OTHER)


def _is_nullable(program: Program, sites: Sequence[Site], otherwise: bool | None) -> bool | None:
    for keyword in ("nullable", "primary_key"):
        given = (site.option(program, keyword) for site in sites)
        option = next((option for option in given if option is not None), None)
        if option is ...:
            return None
        if option is not None and keyword == "nullable":
            return bool(option)
        if option:
            return False
    return otherwise


def _is_aware(program: Program, typed: Typed | None) -> bool | None:
    """SQLite and MySQL drop the zone whatever the column says, so only PostgreSQL makes sure."""
    made = site_at(program, *typed) if typed else None
    keeps_zone = made.option(program, "timezone", 0) if made else None
    if keeps_zone is True and any(map(program.libraries.find, _POSTGRES_DRIVERS)):
        return True
    return None if keeps_zone else False


def _is_aware_by_default(program: Program, cls: Scope) -> bool | None:
    """Later versions of SQLModel choose a type of their own, by the annotation's metadata."""
    is_own = "sqlmodel.SQLModel" in ancestor_names(program, cls)
    return None if is_own and library_class(program, "sqlmodel.UTCDateTime") else False


def _is_remapped(program: Program, cls: Scope, annotated: Scope) -> bool:
    """Whether a `type_annotation_map` may choose the column for an annotation."""
    holders = [
        base for base in own_ancestors(program, cls) if "type_annotation_map" in base.body.bindings
    ]
    for maker in ("registry", "declarative_base"):
        holders += program.project.scopes_with("call:" + maker)
    for scope in holders:
        for value in scope.values:
            if isinstance(value, (v.Bound, v.Keyword)) and value.name == "type_annotation_map":
                holder, mapping = assigned(program, scope, value.value)
                display = holder.get(mapping, v.DictDisplay)
                if display is None or any(
                    key == NONE
                    or annotated in defined_scopes(reference_symbols(program, holder, key))
                    for key in display.keys
                ):
                    return True
    return False
