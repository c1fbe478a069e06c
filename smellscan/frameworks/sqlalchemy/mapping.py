"""Which classes are mapped, and the attributes that their bodies declare.

It goes by names and annotations alone, because the types of attributes rest on it.
"""

from collections.abc import Iterator, Mapping
from enum import Enum, auto

from msgspec import Struct

from smellscan.absence.library_search import package_of
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.extract import extract_annotation
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.sqlalchemy.names import PACKAGES, Site, assigned, library_name, site_at
from smellscan.program.names.resolution import Unresolved, defined_scopes, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.classes import (
    ancestor_names,
    ancestry,
    bases,
    known_ancestors,
    public_names,
    unsubscripted,
)
from smellscan.program.types.model import Instance, Type, substitute

SQLMODEL = "sqlmodel.SQLModel"
DECLARATIVE = ("sqlalchemy.DeclarativeBase", "sqlalchemy.DeclarativeBaseNoMeta")
COLUMN_MAKERS = ("Column", "mapped_column")
RELATING = ("relationship", "relation", "dynamic_loader", "Relationship")
_WRAPPERS = ("Mapped", "DynamicMapped", "WriteOnlyMapped")
# With one of these, columns come from a table or from the database, not from the class body.
_FROM_ELSEWHERE = {"__table__", "__table_cls__", "__mapper_cls__", "__declare_first__"}
_MAPPING_OPTIONS = {"autoload", "autoload_with", "properties", "column_prefix"}
_MAX_ALIASES = 4


class Role(Enum):
    """What a mapper makes of an attribute."""

    COLUMN = auto()
    RELATIONSHIP = auto()
    DERIVED = auto()  # a synonym, a proxy, an expression: no column of its own
    UNREAD = auto()  # made by other code, so it may be any of these


class Attribute(Struct, frozen=True, kw_only=True):
    """One name in the body of a model or of a mixin."""

    name: str
    holder: Scope
    role: Role
    location: Location
    sites: tuple[Site, ...] = ()  # its own call, then those that `Annotated` adds
    annotation: Id = NONE

    def option(self, program: Program, name: str) -> object:
        """As `Site.option`, from the first call that says."""
        given = (site.option(program, name) for site in self.sites)
        return next((option for option in given if option is not None), None)

    def wrapper(self, program: Program) -> str:
        """The `Mapped`, `DynamicMapped` or `WriteOnlyMapped` around its annotation."""
        return _wrapper(program, self.holder, self.annotation)

    def declared(self, program: Program) -> Type:
        """Its annotation, without `Mapped`; empty if it has none."""
        scope, annotation = self.holder, self.annotation
        if annotation == NONE:
            return ()
        if (generic := scope.get(annotation, v.Subscript)) and self.wrapper(program):
            annotation = generic.index
        declared = substitute(annotation_type(program, scope, annotation), {})
        only = declared[0] if len(declared) == 1 else None
        is_wrapped = type(only) is Instance and only.cls.name in _WRAPPERS and only.args
        return only.args[0] if type(only) is Instance and is_wrapped else declared


def is_sqlmodel(program: Program, cls: Scope) -> bool:
    """Whether it derives from SQLModel."""
    return SQLMODEL in ancestor_names(program, cls)


def own_ancestors(program: Program, cls: Scope) -> list[Scope]:
    """A class and its bases, but for the framework's own and `object`."""
    others = (*PACKAGES, "builtins", "pydantic", "abc")
    ancestors = known_ancestors(program, cls)
    return [base for base in ancestors if base.module.in_project or package_of(base) not in others]


@query(on_cycle=False)
def is_mapped(program: Program, cls: Scope) -> bool:
    """Whether it has a mapper: it is no mixin, no base and not abstract."""
    names, bindings = ancestor_names(program, cls), cls.body.bindings
    if SQLMODEL in names:
        keywords = cls.outer.each(cls.header.keywords, v.Keyword)
        return any(kw.name == "table" and cls.outer.literal(kw.value) for _, kw in keywords)
    if any(cls.literal(binding) for binding in bindings.get("__abstract__", ())):
        return False
    if not names.isdisjoint(DECLARATIVE):
        direct = (name for base in bases(program, cls) for name in public_names(base))
        is_base = any(name in DECLARATIVE for name in direct) and not _is_made(program, cls)
        return not is_base and cls in own_ancestors(program, cls)
    is_made_elsewhere = Unresolved in map(type, ancestry(program, cls)) or any(
        base.header.decorators or base.header.keywords for base in own_ancestors(program, cls)
    )
    return is_made_elsewhere and "__tablename__" in bindings and bool(attributes(program, cls))


def _is_made(program: Program, cls: Scope) -> bool:
    """Whether a base of it is made by a call, and is not `DeclarativeBase` by name."""
    written = (library_name(program, cls.outer, base) for base in cls.header.bases)
    return not any(name.startswith("DeclarativeBase") for name in written)


def mapped_parent(program: Program, cls: Scope) -> Scope | None:
    """The nearest mapped class that it derives from."""
    return next(
        (base for base in own_ancestors(program, cls)[1:] if is_mapped(program, base)), None
    )


@query(on_cycle=())
def models(program: Program) -> tuple[Scope, ...]:
    """The project's mapped classes."""
    keys = ("base:*", *("call:" + maker for maker in COLUMN_MAKERS))
    found = dict.fromkeys(scope for key in keys for scope in program.project.scopes_with(key))
    return tuple(cls for cls in found if cls.kind == "class" and is_mapped(program, cls))


def models_named(program: Program, name: str) -> list[Scope]:
    """The project's mapped classes of some name, as a registry would look them up."""
    found = program.project.scopes_with("def:" + name)
    return [cls for cls in found if cls.kind == "class" and is_mapped(program, cls)]


@query(on_cycle=True)
def is_mapped_from_elsewhere(program: Program, cls: Scope) -> bool:
    """Whether it may have columns that no class body shows."""
    return "sqlalchemy.DeferredReflection" in ancestor_names(program, cls) or any(
        not _FROM_ELSEWHERE.isdisjoint(base.body.bindings)
        or any(
            (type(value) is v.Const and value.value in _MAPPING_OPTIONS)
            or (type(value) is v.Keyword and value.name in _MAPPING_OPTIONS)
            for value in base.values
        )
        for base in own_ancestors(program, cls)
    )


@query(on_cycle={})
def attributes(program: Program, cls: Scope) -> Mapping[str, Attribute]:
    """What a class declares or inherits that a mapper may take up."""
    found: dict[str, Attribute] = {}
    has_fields = is_sqlmodel(program, cls)
    for base in reversed(own_ancestors(program, cls)):
        found = {name: found[name] for name in found if name not in base.body.bindings}
        found |= {each.name: each for each in declared_in(program, base, has_fields)}
    return found


@query(on_cycle=())
def declared_in(program: Program, cls: Scope, has_fields: bool) -> tuple[Attribute, ...]:
    """Those of one body. Where it `has_fields`, as under SQLModel, an annotation is a column."""
    found = []
    for name, bindings in cls.body.bindings.items():
        bounds = [bound for _, bound in cls.each(bindings, v.Bound)]
        given = [bound for bound in bounds if bound.value != NONE]
        if not bounds or name.startswith("__") or name in ("metadata", "registry", "model_config"):
            continue
        bound = (given or bounds)[-1]
        scope, value_id, annotation, location = cls, bound.value, bound.annotation, cls.head(bound)
        if defined := cls.get(value_id, v.Defined):
            scope = cls.children[defined.index]
            if not _is_declared_attr(program, scope):
                continue
            returned = scope.body.returns
            value_id = scope.origin(returned[0]) if len(returned) == 1 else NONE
            annotation, location = scope.header.returns, scope.name_location
        is_field = has_fields and annotation != NONE and not name.startswith("_") and not defined
        if cls.last_name(unsubscripted(cls, annotation)) == "ClassVar":
            continue
        sites = [*_sites(program, scope, value_id), *_annotated(program, cls, annotation, 0)]
        is_declared = is_field or bool(_wrapper(program, cls, annotation))
        if sites and sites[0].name != "Field":
            role = _role(sites[0].name)
        elif not (sites or is_field) and (defined or _may_map(program, scope, value_id)):
            role = Role.UNREAD
        elif is_declared:  # under a test, it only tells type checkers of a backref
            role = Role.DERIVED if bound.context and not given else Role.COLUMN
        else:
            continue
        if len(given) > 1 and role is not Role.DERIVED:
            role, sites = Role.UNREAD, []
        found.append(
            Attribute(
                name=name,
                holder=cls,
                role=role,
                location=location,
                sites=tuple(sites),
                annotation=annotation,
            )
        )
    return tuple(found)


def _role(maker: str) -> Role:
    if maker in COLUMN_MAKERS:
        return Role.COLUMN
    return Role.RELATIONSHIP if maker in RELATING else Role.DERIVED


def _is_declared_attr(program: Program, function: Scope) -> bool:
    scope = function.outer
    return function.kind == "function" and any(
        library_name(program, scope, part) == "declared_attr"
        for decorator in function.header.decorators
        for variant in [scope.get(decorator, v.Attr)]  # `declared_attr.cascading`
        for part in (decorator, *([variant.base] if variant else []))
    )


def _sites(program: Program, scope: Scope, value_id: Id) -> Iterator[Site]:
    """The call that declares an attribute, within any that only wraps it."""
    site = site_at(program, scope, value_id)
    if site is None or (site.scope is scope and scope.get(value_id, v.Local) and scope.parent):
        return  # another name for an attribute
    wrapped = [site.argument(None, name) for name in ("sa_column", "sa_relationship")]
    if site.name in ("deferred", "column_property", "composite"):
        wrapped = [inner.id for maker in COLUMN_MAKERS for inner in site.inner(program, maker)]
    wrapped = [argument for argument in wrapped if argument != NONE]
    if not wrapped:
        yield site
    elif site.name != "composite" and (inner := site_at(program, site.scope, wrapped[0])):
        yield inner


def _annotated(program: Program, scope: Scope, annotation: Id, depth: int) -> Iterator[Site]:
    """The `mapped_column(...)` or `Field(...)` in an annotation, or in an alias that it names."""
    if annotation == NONE or depth > _MAX_ALIASES:
        return
    scope, annotation = assigned(program, scope, annotation)
    value = scope.values[annotation]
    if not scope.module.in_project:
        return
    if type(value) is v.Call and (site := site_at(program, scope, annotation)):
        yield from [site] if site.name in ("mapped_column", "Field") else []
    elif type(value) is v.Subscript:
        yield from _annotated(program, scope, value.index, depth + 1)
    elif type(value) is v.Display or type(value) is v.Binary:
        for part in value.items if type(value) is v.Display else (value.left, value.right):
            yield from _annotated(program, scope, part, depth)


def _wrapper(program: Program, scope: Scope, annotation: Id) -> str:
    if isinstance(text := scope.literal(annotation), str):
        quoted = extract_annotation(text)
        names = (getattr(value, "name", "") for value in quoted.values) if quoted else iter(())
        return next((name for name in names if name in _WRAPPERS), "")
    if annotation == NONE:
        return ""
    scope, head = assigned(program, scope, unsubscripted(scope, annotation))
    name = library_name(program, scope, unsubscripted(scope, head))
    return name if name in _WRAPPERS else ""


def _may_map(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a value may be a column or a relationship that other code makes."""
    scope, value_id = assigned(program, scope, value_id)
    value = scope.get(value_id, v.Value)
    if type(value) is not v.Call:
        return type(value) in (v.Attr, v.Unpacked, v.Choice)
    callees = defined_scopes(reference_symbols(program, scope, value.func))
    return not callees or any(
        not callee.module.is_stub
        and (
            callee.kind != "class"
            or any(name.startswith("sqlalchemy.") for name in ancestor_names(program, callee))
        )
        for callee in callees
    )
