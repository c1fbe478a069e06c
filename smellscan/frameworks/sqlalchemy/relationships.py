"""Where a relationship leads, and whether it holds one row or many."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import constant
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.sqlalchemy.columns import foreign_keys, mapped_column
from smellscan.frameworks.sqlalchemy.mapping import (
    RELATING,
    Attribute,
    Role,
    attributes,
    declared_in,
    is_mapped,
    is_sqlmodel,
    models_named,
    own_ancestors,
)
from smellscan.frameworks.sqlalchemy.names import Site, assigned, site_at
from smellscan.frameworks.sqlalchemy.tables import table_arguments, table_name
from smellscan.program.names.resolution import (
    defined_scopes,
    library_class,
    reference_symbols,
    source_twins,
    without_aliases,
)
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.model import NONE_TYPE, ClassValue, Instance, Type, without_none

_WORD = regex(r"\w+")


class Key(Struct, frozen=True):
    """A foreign key of a model."""

    names: tuple[str, ...]  # of the attributes or columns that hold it
    table: str | None  # that it refers to
    site: Site


class Backref(Struct, frozen=True):
    """The far end that a relationship puts on its target."""

    origin: Attribute
    target: Scope
    options: Site | None  # its `backref(...)`


@query(on_cycle=None)
def target_of(program: Program, attribute: Attribute) -> Scope | None:
    """The model that a relationship holds."""
    site, holder = attribute.sites[0], attribute.holder
    scope, argument = site.scope, site.argument(0, "argument")
    if argument == NONE:
        declared = without_none(attribute.declared(program))
        while len(declared) == 1 and type(declared[0]) is Instance and declared[0].args:
            declared = without_none(declared[0].args[-1])
        if len(declared) == 1 and type(declared[0]) is Instance:
            return declared[0].cls if is_mapped(program, declared[0].cls) else None
        # The registry knows the names that the module does not import.
        words = _words(holder, attribute.annotation)
        return _nearest(holder, [cls for word in words for cls in models_named(program, word)])
    if isinstance(name := constant(program, scope, argument), str):
        return _nearest(holder, models_named(program, name.rpartition(".")[2]))
    if (defined := scope.get(argument, v.Defined)) and scope.children[defined.index].body.returns:
        scope = scope.children[defined.index]
        argument = scope.body.returns[0]
    return model_at(program, scope, argument)


def model_at(program: Program, scope: Scope, reference: Id) -> Scope | None:
    """The model that a reference names."""
    symbols = reference_symbols(program, scope, reference) if reference != NONE else ()
    named = defined_scopes(without_aliases(program, symbols))
    is_model = len(named) == 1 and named[0].kind == "class" and is_mapped(program, named[0])
    return named[0] if is_model else None


def _nearest(holder: Scope, candidates: list[Scope]) -> Scope | None:
    beside = [cls for cls in candidates if cls.outer is holder.outer]
    return (beside or candidates)[0] if len(beside or candidates) == 1 else None


def _words(scope: Scope, value_id: Id) -> list[str]:
    """The names in an expression, which SQLAlchemy takes quoted or not."""
    return list(dict.fromkeys(_WORD.findall(scope.source(value_id)))) if value_id != NONE else []


@query(on_cycle=())
def keys_of(program: Program, cls: Scope) -> tuple[Key, ...]:
    """The foreign keys of a model, those that it inherits included."""
    keys = [
        Key(_names(program, cls, attribute), _table_of(program, site.scope, target), site)
        for attribute in attributes(program, cls).values()
        for site, target in foreign_keys(program, attribute.sites)
    ]
    for site in filter(None, table_arguments(program, cls)):
        targets = site.scope.get(site.argument(1, "refcolumns"), v.Display)
        if site.name == "ForeignKeyConstraint" and targets and targets.items:
            names = tuple(_words(site.scope, site.argument(0, "columns")))
            table = _table_of(program, site.scope, targets.items[0])
            if not any(key.table == table and set(names) <= set(key.names) for key in keys):
                keys.append(Key(names, table, site))  # else it only repeats a column's own
    return tuple(keys)


def _names(program: Program, cls: Scope, attribute: Attribute) -> tuple[str, ...]:
    column = mapped_column(program, cls, attribute)
    return tuple(dict.fromkeys((attribute.name, column.name if column else attribute.name)))


def _table_of(program: Program, scope: Scope, column: Id) -> str | None:
    if isinstance(text := constant(program, scope, column), str):
        return text.split(".")[-2:][0]
    attribute = scope.get(column, v.Attr)
    model = model_at(program, scope, attribute.base) if attribute else None
    return table_name(program, model) if model else None


def keys_between(program: Program, source: Scope, target: Scope) -> list[Key]:
    """The foreign keys of one model that refer to another."""
    family = (base for base in own_ancestors(program, target) if is_mapped(program, base))
    names = {table_name(program, base) for base in family} - {None}
    return [key for key in keys_of(program, source) if key.table in names]


def _is_to_one(program: Program, source: Scope, target: Scope, site: Site) -> tuple[bool, ...]:
    """Whether a relationship, and then its far end, hold one row; empty if that is not known."""
    if site.argument(1, "secondary") != NONE or site.argument(None, "link_model") != NONE:
        return False, False
    chosen, joined, remote = (
        set(_words(*assigned(program, site.scope, site.argument(None, keyword))))
        | set(_words(site.scope, site.argument(None, keyword)))
        for keyword in ("foreign_keys", "primaryjoin", "remote_side")
    )
    if site.is_spread or not joined.isdisjoint(("foreign", "remote")):
        return ()
    outward, inward = (
        [
            key
            for key in keys_between(program, *ends)
            if not (chosen or joined) or (chosen or joined).intersection(key.names)
        ]
        for ends in ((source, target), (target, source))
    )
    if source is target and len(outward) == 1:
        is_to_one = bool(remote) and remote.isdisjoint(outward[0].names)
        return is_to_one, not is_to_one
    return (bool(outward), bool(inward)) if bool(outward) != bool(inward) else ()


def related_type(program: Program, cls: Scope, attribute: Attribute) -> Type:
    """What a relationship holds; empty if that is not known."""
    target, site = target_of(program, attribute), attribute.sites[0]
    wrapper = attribute.wrapper(program)
    if target is None or wrapper == "WriteOnlyMapped":
        return ()
    if wrapper == "DynamicMapped" or site.name == "dynamic_loader":
        return _dynamic(program, target)
    is_to_one = next(iter(_is_to_one(program, cls, target, site)), None)
    declared = without_none(attribute.declared(program))
    if declared and (wrapper or is_sqlmodel(program, cls)):
        outer = declared[0]
        if type(outer) is Instance and outer.cls.full_name == "builtins.list":
            is_to_one = bool(is_to_one)
        elif type(outer) is Instance and outer.cls is not target:
            return ()  # a set, a dict, or a class that the annotation misnames
        elif site.option(program, "uselist") or site.option(program, "lazy") == "dynamic":
            return ()
        elif type(outer) is Instance:
            is_to_one = True
    return _held(program, target, site, is_to_one)


def backref_type(program: Program, backref: Backref) -> Type:
    """What the far end of a relationship holds; empty if that is not known."""
    source = backref.origin.holder
    if not is_mapped(program, source):
        return ()
    ends = _is_to_one(program, source, backref.target, backref.origin.sites[0])
    return _held(program, source, backref.options, ends[1] if ends else None)


def _held(program: Program, model: Scope, site: Site | None, is_to_one: bool | None) -> Type:
    lazy, uselist, collection = (
        site.option(program, name) if site else None
        for name in ("lazy", "uselist", "collection_class")
    )
    if lazy == "dynamic":
        return _dynamic(program, model)
    if lazy in (..., "write_only") or uselist is ... or collection is not None:
        return ()
    is_to_one = is_to_one if uselist is None else not uselist
    if is_to_one is None:
        return ()
    row = (Instance(model),)
    return row + NONE_TYPE if is_to_one else instance_of(program, "builtins.list", row)


def _dynamic(program: Program, model: Scope) -> Type:
    declared = library_class(program, "sqlalchemy.orm.dynamic.AppenderQuery")
    # A stub package leaves out that it is a Query.
    classes = (source_twins(program, declared) or (declared,)) if declared else ()
    return tuple(Instance(cls, ((Instance(model),), (ClassValue(model),))) for cls in classes)


@query(on_cycle={})
def backrefs(program: Program) -> Mapping[str, list[Backref]]:
    """By name, those whose target is known."""
    found: dict[str, list[Backref]] = {}
    for attribute in _relationships(program):
        site = attribute.sites[0]
        argument = site.argument(None, "backref")
        if argument == NONE or (target := target_of(program, attribute)) is None:
            continue
        options = site_at(program, site.scope, argument)
        name = options.option(program, "name", 0) if options else site.option(program, "backref")
        if isinstance(name, str):
            found.setdefault(name, []).append(Backref(attribute, target, options))
    return found


def _relationships(program: Program) -> Iterator[Attribute]:
    keys = ("call:" + spelling for name in RELATING for spelling in spellings(program, name))
    scopes = (scope for key in keys for scope in program.project.scopes_with(key))
    for cls in dict.fromkeys(scope.owner or scope for scope in scopes):
        if cls.kind == "class":
            declared = declared_in(program, cls, False)
            yield from (each for each in declared if each.role is Role.RELATIONSHIP)
