"""The tables, columns, classes and attributes that declarations name in strings."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from smellscan.core.finding import Evidence
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import constant, overlap
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.arguments import texts_given
from smellscan.frameworks.schema import Table
from smellscan.frameworks.sqlalchemy.columns import foreign_keys
from smellscan.frameworks.sqlalchemy.mapping import (
    Attribute,
    Role,
    declared_in,
    is_mapped,
    is_sqlmodel,
    mapped_parent,
    models,
    models_named,
)
from smellscan.frameworks.sqlalchemy.names import Site, site_at
from smellscan.frameworks.sqlalchemy.relationships import keys_between, target_of
from smellscan.frameworks.sqlalchemy.tables import (
    has_unread_tables,
    model_table,
    table_arguments,
    table_owner,
    tables,
    written_table,
)
from smellscan.frameworks.sqlalchemy.verdicts import (
    INVALID_REQUEST,
    Spared,
    check_attribute,
    name_location,
)
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store import roles
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import subclasses
from smellscan.program.types.model import ClassValue

_EVALUATED = ("order_by", "foreign_keys", "primaryjoin", "secondaryjoin", "remote_side")
_JOINING = ("foreign_keys", "primaryjoin", "secondary", "link_model", "sa_relationship_args")
_QUOTED_OR_PATH = regex(r"""'[^']*'|"[^"]*"|(?<![\w.])(\w+)\.(\w+)""")
_FIRST_COLUMN = {"Index": 1, "UniqueConstraint": 0, "PrimaryKeyConstraint": 0}
_DECLARING = ("call:Column", "call:mapped_column", "base:*")


def check_references(program: Program, module: Module) -> Iterator[Verdict]:
    """Those of a module's models, mixins and tables."""
    if module.role is roles.Role.MIGRATION:
        return  # it describes an earlier schema
    declaring = (scope.owner or scope for key in _DECLARING for scope in module.scopes_with(key))
    for cls in dict.fromkeys(scope for scope in declaring if scope.kind == "class"):
        if is_mapped(program, cls) or (
            (cls.body.calls or cls.children)
            and any(is_mapped(program, heir) for heir in subclasses(program, cls))
        ):
            yield from _check_class(program, cls)
    for scope in module.scopes_with("call:Table"):
        sites = (site_at(program, scope, at) for at, _ in scope.calls_named("Table"))
        for site in filter(None, sites):
            parts = [site_at(program, scope, argument) for argument in site.call.args]
            yield from _check_parts(program, written_table(program, site), parts)


def _check_class(program: Program, cls: Scope) -> Iterator[Verdict]:
    for attribute in declared_in(program, cls, is_sqlmodel(program, cls)):
        for site, target in foreign_keys(program, attribute.sites):
            if site.scope.module is cls.module:
                yield from _check_key(program, site.scope, target)
        if attribute.role is Role.RELATIONSHIP and attribute.sites[0].scope.module is cls.module:
            yield from _check_relationship(program, attribute)
    table = model_table(program, table_owner(program, cls)) if is_mapped(program, cls) else None
    parts = [part for part in table_arguments(program, cls) if part and part.scope is cls]
    yield from _check_parts(program, table, parts)
    for method in cls.body.definitions:
        for site in filter(None, (site_at(program, cls, each) for each in method.decorators)):
            yield from _check_validated(program, cls, site) if site.name == "validates" else ()


def _check_validated(program: Program, cls: Scope, site: Site) -> Iterator[Verdict]:
    owners = (ClassValue(cls, exact=False),)
    for name, at in _strings(program, cls, site.call.args):
        location = name_location(cls, at, name)
        for verdict in check_attribute(program, owners, name, (cls, at), location, "`validates`"):
            if isinstance(verdict, Miswiring):
                message = verdict.message + ", so the validator never runs"
                yield replace(verdict, message=message, is_certain=False, raises=())
            else:
                yield verdict


def _strings(program: Program, scope: Scope, given: Sequence[Id]) -> Iterator[tuple[str, Id]]:
    """The constant strings among some values, and in lists of them."""
    for value_id in given:
        if display := scope.get(value_id, v.Display):
            yield from _strings(program, scope, display.items)
        elif value_id != NONE and isinstance(text := constant(program, scope, value_id), str):
            yield text, value_id


def _check_parts(
    program: Program, table: Table | None, parts: Sequence[Site | None]
) -> Iterator[Verdict]:
    """The columns, indexes and constraints that a table is given."""
    for part in filter(None, parts):
        scope, own = part.scope, []
        targets = [target for _, target in foreign_keys(program, [part])]
        if part.name == "ForeignKeyConstraint":
            own, targets = [part.argument(0, "columns")], [part.argument(1, "refcolumns")]
        elif part.name in _FIRST_COLUMN:
            own = part.call.args[_FIRST_COLUMN[part.name] :]
        for _, at in _strings(program, scope, targets):
            yield from _check_key(program, scope, at)
        for name, at in _strings(program, scope, own):
            yield from _check_column(program, [table], name, scope, at) if table else ()


def _check_key(program: Program, scope: Scope, target: Id) -> Iterator[Verdict]:
    text = constant(program, scope, target)
    if isinstance(text, str):
        name, *column = text.split(".")[-2:]
        named = [table for table in tables(program) if table.name == name]
        if not named:
            yield _absent_table(program, name, scope, target)
        elif column:
            yield from _check_column(program, named, column[0], scope, target)


def _absent_table(program: Program, name: str, scope: Scope, at: Id) -> Verdict:
    location = name_location(scope, at, name)
    if has_unread_tables(program):
        return Doubted(Spared.OPEN_MAPPING, location)
    return Miswiring(
        message=f"no model or `Table` declares a table `{name}`",
        location=location,
        subject=name,
        use=(scope, scope.values[at]),
        raises=(INVALID_REQUEST,),
        name=name,
        choices=tuple(table.name for table in tables(program)),
        help="name the table as the database does, not the class",
    )


def _check_column(
    program: Program, named: list[Table], name: str, scope: Scope, at: Id
) -> Iterator[Verdict]:
    columns = tuple(column.name for table in named for column in table.columns)
    if name in columns:
        return
    location = name_location(scope, at, name, scope.source(at).rfind(".") + 1)
    is_key = overlap({name}, texts_given(program, "Column", None, "key"))
    if is_key or not all(table.is_closed for table in named):
        yield Doubted(Spared.OPEN_MAPPING, location)
        return
    yield Miswiring(
        message=f"the table `{named[0].name}` has no column `{name}`",
        location=location,
        subject=f"{named[0].name}.{name}",
        use=(scope, scope.values[at]),
        raises=(INVALID_REQUEST, "sqlalchemy.exc.ArgumentError", "KeyError"),
        evidence=(Evidence("the table is declared here", named[0].location),),
        name=name,
        choices=columns,
        help="name the column as the database does",
    )


def _check_relationship(program: Program, attribute: Attribute) -> Iterator[Verdict]:
    site, target = attribute.sites[0], target_of(program, attribute)
    scope = site.scope
    for name, at in _strings(program, scope, [site.argument(0, "argument")]):
        if name.isidentifier() and not program.project.paths_with("def:" + name):
            yield _absent_class(program, name, scope, at)
    for name, at in _strings(program, scope, [site.argument(1, "secondary")]):
        if name.isidentifier() and all(table.name != name for table in tables(program)):
            yield _absent_table(program, name, scope, at)
    for keyword in _EVALUATED:
        for text, at in _strings(program, scope, [site.argument(None, keyword)]):
            for model, name in dict.fromkeys(_QUOTED_OR_PATH.findall(text)):
                owners = tuple(map(ClassValue, models_named(program, model)))
                start = scope.source(at).find(f"{model}.{name}") + len(model)
                location, why = name_location(scope, at, name, start), f"`{keyword}`"
                yield from check_attribute(program, owners, name, (scope, at), location, why)
    if target is None:
        return
    for name, at in _strings(program, scope, [site.argument(None, "back_populates")]):
        location, owners = name_location(scope, at, name), (ClassValue(target),)
        yield from check_attribute(program, owners, name, (scope, at), location, "`back_populates`")
    yield from _check_join(program, attribute, target)


def _absent_class(program: Program, name: str, scope: Scope, at: Id) -> Verdict:
    location = name_location(scope, at, name)
    if has_unread_tables(program):
        return Doubted(Spared.OPEN_MAPPING, location)
    return Miswiring(
        message=f"the relationship leads to `{name}`, and no model has that name",
        location=location,
        subject=name,
        use=(scope, scope.values[at]),
        raises=(INVALID_REQUEST,),
        name=name,
        choices=tuple(cls.name for cls in models(program)),
        help="name the class, not its table",
    )


def _check_join(program: Program, attribute: Attribute, target: Scope) -> Iterator[Verdict]:
    """Under inheritance SQLAlchemy prefers the keys of some tables, so that is left alone."""
    source, site = attribute.holder, attribute.sites[0]
    is_told = len(site.call.args) > 1 or any(site.argument(None, key) != NONE for key in _JOINING)
    bundle = site.scope.argument(site.call, None, "sa_relationship_kwargs")
    if is_told or site.is_spread or (bundle != NONE and not site.scope.get(bundle, v.DictDisplay)):
        return
    if not is_mapped(program, source) or any(
        mapped_parent(program, end) for end in (source, target)
    ):
        return
    both = (*keys_between(program, source, target), *keys_between(program, target, source))
    keys = list(dict.fromkeys(both))
    if len(keys) > 1:
        yield Miswiring(
            message=f"{len(keys)} foreign keys link `{source.name}` and `{target.name}`,"
            f" and `{attribute.name}` does not say which to follow",
            location=site.scope.head(site.id),
            subject=f"{source.name}.{attribute.name}",
            use=(site.scope, site.call),
            raises=("sqlalchemy.exc.AmbiguousForeignKeysError",),
            evidence=tuple(
                Evidence(f"`{', '.join(key.names)}` is one", key.site.scope.head(key.site.id))
                for key in keys
            ),
            help="pass `foreign_keys`; until then no model of this registry can be used",
        )
