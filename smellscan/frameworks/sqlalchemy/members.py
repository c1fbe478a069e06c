"""What the attributes of a model hold, and which it may have that no class body shows."""

from smellscan.dataflow.evaluate import overlap, texts
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.arguments import calls_spelled, texts_given
from smellscan.frameworks.sqlalchemy.bases import FLASK_MODEL
from smellscan.frameworks.sqlalchemy.columns import loaded_type, mapped_column
from smellscan.frameworks.sqlalchemy.mapping import (
    COLUMN_MAKERS,
    RELATING,
    Attribute,
    Role,
    attributes,
    is_mapped,
    is_mapped_from_elsewhere,
    is_sqlmodel,
    models,
    own_ancestors,
)
from smellscan.frameworks.sqlalchemy.names import PACKAGES, site_at
from smellscan.frameworks.sqlalchemy.queries import query_of
from smellscan.frameworks.sqlalchemy.relationships import (
    backref_type,
    backrefs,
    model_at,
    related_type,
)
from smellscan.frameworks.sqlalchemy.tables import late_declarations
from smellscan.program.names.resolution import Unresolved, library_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import ancestor_names, is_subclass
from smellscan.program.types.fields import optional_keywords
from smellscan.program.types.makers import Constructor
from smellscan.program.types.members import BY_TEST, shows_member
from smellscan.program.types.model import (
    NONE_TYPE,
    ClassValue,
    Evaluator,
    Instance,
    Type,
    Why,
    unknown,
)
from smellscan.program.types.stores import project_stores
from smellscan.program.types.symbols import symbols_type

_DYNAMIC = unknown(Why.DYNAMIC)
_GIVEN = ("metadata", "registry", "_sa_instance_state", "_sa_class_manager", "_sa_registry")
_CHOOSING_QUERY = (
    ("SQLAlchemy", "query_class"), ("relationship", "query_class"), ("sessionmaker", "query_cls"),
)  # fmt: skip
_RENAMING = {"alias", "validation_alias", "schema_extra", ""}
_DERIVING = ("column_property", "association_proxy", "hybrid_property", "synonym")
_DIRECTIVES = {
    "__tablename__", "__table_args__", "__mapper_args__", "__abstract__", "__bind_key__",
    "__allow_unmapped__", "__slots__", "__hash__", "__test__",
}  # fmt: skip


def model_member(types: Evaluator, owner: Instance | ClassValue, name: str) -> Type | None:
    """What the mapper makes of a name; None where the class body tells the truth."""
    program, cls = types.program, owner.cls
    ancestors = own_ancestors(program, cls)
    if not ancestors:
        return None
    if name == "query" and _has_query(program, cls):
        found = query_of(program, (ClassValue(cls, exact=owner.exact),))
        stores = project_stores(program, name) if types.doubts_annotations else ()
        is_mocked = any(store.scope.module.is_test for store in stores)
        return found + unknown(Why.REPLACED, BY_TEST) if is_mocked else found
    if attribute := attributes(program, cls).get(name):
        if is_sqlmodel(program, cls) and not is_mapped(program, cls):
            return None  # a plain pydantic model
        return _value(types, cls, attribute) if type(owner) is Instance else _DYNAMIC
    holder = next((base for base in ancestors if name in base.body.bindings), None)
    if holder and not program.project.paths_with("text:" + name):
        return None
    # The mapper puts a backref in the place of what its target has under that name.
    for backref in backrefs(program).get(name, ()):
        if is_subclass(program, cls, backref.target) and (
            holder is None or is_subclass(program, backref.target, holder)
        ):
            return (type(owner) is Instance and backref_type(program, backref)) or _DYNAMIC
    return _DYNAMIC if name == "_sa_instance_state" else None


def _value(types: Evaluator, cls: Scope, attribute: Attribute) -> Type:
    program = types.program
    if attribute.role is Role.RELATIONSHIP:
        if related := related_type(program, cls, attribute):
            return related
        if attribute.option(program, "lazy") in ("dynamic", "write_only", ...):
            return _DYNAMIC
    elif attribute.role is Role.COLUMN and (loaded := loaded_type(program, cls, attribute)):
        column = mapped_column(program, cls, attribute)
        return loaded + NONE_TYPE if column and column.is_nullable else loaded
    declared = attribute.declared(program)
    # `Mapped[JSON]` names the type of the column, which no loaded value has.
    is_of_column = any(
        type(atom) is Instance
        and any(name.partition(".")[0] in PACKAGES for name in ancestor_names(program, atom.cls))
        and not is_mapped(program, atom.cls)
        for atom in declared
    )
    return _DYNAMIC if is_of_column or types.doubts_annotations or not declared else declared


def _has_query(program: Program, cls: Scope) -> bool:
    """By Flask's base, or by a scoped session's `query_property()`."""
    own = [base for base in own_ancestors(program, cls) if "query" in base.body.bindings]
    if own:
        return (
            own[0].last_name(own[0].origin(own[0].body.bindings["query"][-1])) == "query_property"
        )
    return FLASK_MODEL in ancestor_names(program, cls) or any(
        store.scope.last_name(store.value) == "query_property"
        for store in project_stores(program, "query")
    )


def lent_member(types: Evaluator, db: Instance, name: str) -> Type | None:
    """Flask's `db` has a session, and every name of `sqlalchemy` and of its `orm`."""
    program = types.program
    if name == "session":
        return instance_of(program, "sqlalchemy.orm.scoped_session")
    if name == "Table" or shows_member(program, db, name):
        return None
    for module in ("sqlalchemy", "sqlalchemy.orm"):
        symbols = library_symbols(program, f"{module}.{name}")
        if symbols and Unresolved not in map(type, symbols):
            return symbols_type(types, symbols)
    return None


def custom_query_member(program: Program, query: Instance, name: str) -> Type | None:
    """A decorator, a plug-in or an option may give a model's queries a class that has more."""
    if shows_member(program, query, name):
        return None
    rows = [row.cls for argument in query.args[:1] for row in argument if type(row) is Instance]
    is_custom = any(
        _has_plug_in(program, cls)
        or any(
            base.header.decorators or "query_class" in base.body.bindings
            for base in own_ancestors(program, cls)
        )
        for cls in rows
    ) or any(
        scope.argument(call, None, keyword) != NONE
        for maker, keyword in _CHOOSING_QUERY
        for scope, call in calls_spelled(program, maker)
    )
    return _DYNAMIC if is_custom else None


def constructor(program: Program, cls: Scope) -> Constructor | None:
    """A table of SQLModel validates nothing, so no keyword is required and none is refused."""
    own, is_lenient = own_ancestors(program, cls), is_sqlmodel(program, cls)
    if "sqlalchemy.MappedAsDataclass" in ancestor_names(program, cls):
        return None
    if is_lenient and (not is_mapped(program, cls) or any(map(_may_rename_fields, own))):
        return None
    declared = (name for base in own[::-1] if base.module.in_project for name in base.body.bindings)
    parameters = optional_keywords(name for name in declared if not name.startswith("__"))
    maker = "SQLModel" if is_lenient else "SQLAlchemy"
    return Constructor(maker, parameters, frozenset(), is_lenient, takes_attributes=True)


def _may_rename_fields(cls: Scope) -> bool:
    """By an alias, or by its configuration."""
    is_configured = "model_config" in cls.body.bindings or "Config" in cls.body.bindings
    keywords = (value.name for value in cls.values if type(value) is v.Keyword)
    return is_configured or len(cls.header.keywords) > 1 or not _RENAMING.isdisjoint(keywords)


def may_add(program: Program, cls: Scope, name: str) -> bool:
    """As a column that is declared away from the class, by a plug-in, or by an unread `backref`."""
    if name in _GIVEN or not cls.module.in_project or is_mapped_from_elsewhere(program, cls):
        return True
    return (
        _has_plug_in(program, cls)
        or overlap({name}, texts_given(program, "add_property", 0, "key"))
        or overlap({name}, _unplaced_backrefs(program) | _unplaced_stores(program))
        or any(f"'{name}'" in line or f'"{name}"' in line for line in _library_backrefs(program))
    )


@query(on_cycle=True)
def _has_plug_in(program: Program, cls: Scope) -> bool:
    """Whether it has a directive, such as `__versioned__`, that only another library can read."""
    return any(
        not any(program.project.paths_with(key + name) for key in ("use:", "text:"))
        for base in own_ancestors(program, cls)
        for name, bindings in base.body.bindings.items()
        if name.startswith("__") and name.endswith("__") and name not in _DIRECTIVES
        if not base.get(base.origin(bindings[-1]), v.Defined)
    )


@query(on_cycle=frozenset())
def _unplaced_backrefs(program: Program) -> frozenset[str]:
    """Those whose target, or whose whole name, is not known."""
    placed = [backref for found in backrefs(program).values() for backref in found]
    sites = [site for each in placed for site in (each.origin.sites[0], each.options) if site]
    seen = {(site.scope, site.call.line, site.call.col) for site in sites}
    names: set[str] = set()
    for maker in (*RELATING, "backref"):
        for scope, call in calls_spelled(program, maker):
            is_own = maker == "backref"
            argument = scope.argument(call, *((0, "name") if is_own else (None, "backref")))
            is_new = argument != NONE and (scope, call.line, call.col) not in seen
            if is_new and site_at(program, scope, argument) is None:
                names |= texts(program, scope, argument)
    return frozenset(names)


@query(on_cycle=frozenset())
def _unplaced_stores(program: Program) -> frozenset[str]:
    """What is declared on a class that is not known, as a listener for new mappers does."""
    names: set[str] = set()
    for site, means in late_declarations(program, (*COLUMN_MAKERS, *RELATING, *_DERIVING)):
        scope = site.scope
        target, call = scope.get(means, v.Attr), scope.get(means, v.Call)
        if target and model_at(program, scope, target.base) is None:
            names.add(target.name)
        elif call and len(call.args) == 3:
            names |= texts(program, scope, call.args[1])
    return frozenset(names)


@query(on_cycle=())
def _library_backrefs(program: Program) -> tuple[str, ...]:
    """The lines in which libraries' mixins, as the project uses them, name a `backref`."""
    mixins = (base for cls in models(program) for base in own_ancestors(program, cls))
    modules = dict.fromkeys(base.module for base in mixins if not base.module.in_project)
    return tuple(
        " ".join(module.lines[number : number + 2])
        for module in modules
        for number, line in enumerate(module.lines)
        if "backref" in line
    )
