"""Finds a store, away from a class's own methods, whose receiver may be a given owner."""

from collections.abc import Iterator

from smellscan.absence.computed import ComputedStore, computed_stores
from smellscan.absence.doubts import Doubt, Wanted, is_interface, is_mock
from smellscan.absence.hooks import is_closed, maker_of
from smellscan.dataflow.evaluate import (
    ANYTHING,
    WILDCARD,
    Constants,
    Evaluator,
    Items,
    Patterns,
    constants,
    contents,
    only,
    overlap,
    patterns,
    texts_inside,
)
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import Path
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite, sites_of_function
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import defined_scopes, reference_symbols
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    ancestor_names,
    is_subclass,
    known_ancestors,
    subclasses,
)
from smellscan.program.types.fields import record_decorator
from smellscan.program.types.inference import evaluators, plain_type_of, type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Type, Unknown, union
from smellscan.program.types.stores import AttributeStore, project_stores

_OF_ANY_CLASS = frozenset({"builtins.type", "types.ModuleType"})


def store_doubt(program: Program, owner: Atom, wanted: Wanted) -> Doubt | None:
    """Whether the project may set a name on a module, a function, a class or an instance."""
    for store in project_stores(program, wanted.name):
        if store.owner is None and not store.is_update and wanted.may_follow(store.scope):
            fit = may_be(program, store.scope, store.base, owner)
            is_witness = fit or (
                fit is None
                and takes_unseen_stores(program, owner)
                and not _is_used_as_another(program, store, owner, wanted.name)
            )
            is_witness = is_witness and not _is_refused(
                program, store.scope, store.base, owner, wanted
            )
            if is_witness and not (
                _is_on_another_row(program, store, wanted)
                or _is_aimed_at_field(program, store.scope, store.base, owner, wanted.name)
            ):
                return Doubt.STORED
    if wanted.ignores_data and isinstance(owner, Instance) and owner.cls.module.name == "builtins":
        return None  # nearly every `str` or `dict` is a plain one, which takes no attribute
    if is_remade(program, owner):
        return Doubt.REPLACED
    if type(owner) is not Importable and _is_set_on(program, owner, "__getattr__"):
        return Doubt.HOOK
    is_set = any(_may_set(program, store, owner, wanted) for store in _outside_stores(program))
    return Doubt.COMPUTED if is_set else None


def is_remade(program: Program, owner: Atom) -> bool:
    """Whether code outside its class gives an object another class, or its class other bases."""
    return _is_set_on(program, owner, "__class__") or _is_set_on(program, owner, "__bases__")


def _is_set_on(program: Program, owner: Atom, name: str) -> bool:
    return any(
        store.owner is None and may_be(program, store.scope, store.base, owner)
        for store in project_stores(program, name)
    )


def may_be(program: Program, scope: Scope, value_id: Id, owner: Atom) -> bool | None:
    """Whether a value is seen to be an owner, here or where it is passed. None if it is unknown."""
    fits = {_fit(program, atom, owner) for atom in _receivers(program, scope, value_id)}
    return True if True in fits else None if None in fits else False


def _is_used_as_another(program: Program, store: AttributeStore, owner: Atom, name: str) -> bool:
    """Whether the unknown receiver of a store shows no sign of being a project's record.

    A record lists its fields, and names such as `status` are stored on something in any project.
    """
    scope, cls = store.scope, owner.cls if type(owner) is Instance else None
    if cls is None or not cls.module.in_project or not record_decorator(program, cls):
        return False
    if scope.module is cls.module or any(
        key + cls.name in scope.module.facts.index for key in ("use:", "call:")
    ):
        return False
    path, reads = scope.path(store.base), scope.each(scope.body.reads, v.Attr)
    names = {read.name for _, read in reads if scope.path(read.base) == path} - {name}
    return not names or not all(shows_member(program, owner, other) for other in names)


def _is_refused(program: Program, scope: Scope, target: Id, owner: Atom, wanted: Wanted) -> bool:
    """Whether a store would raise rather than give the owner a name. A test may hold a double."""
    if type(owner) is not Instance or wanted.is_test:
        return False
    maker = maker_of(program, owner.cls)
    if maker is None or not maker.refuses_store(program, owner, wanted.name):
        return False
    return ClassValue not in map(type, _receivers(program, scope, target))


def _is_on_another_row(program: Program, store: AttributeStore, wanted: Wanted) -> bool:
    """What one function sets on a row that it got for itself is not on a row fetched afresh."""
    scope, root = store.scope, store.base
    if wanted.fetched_in is None or scope in wanted.fetched_in.walk():
        return False
    while type(value := scope.values[scope.origin(root)]) is v.Attr:
        root = value.base
    is_on_class = ClassValue in map(type, type_of(program, scope, store.base))
    local = scope.get(root, v.Local)
    made = map(scope.origin, scope.reaching(local.value) if local else [root])
    return not is_on_class and {v.Param, v.Element}.isdisjoint(
        type(scope.values[at]) for at in made
    )


def _is_aimed_at_field(
    program: Program, scope: Scope, target: Id, owner: Atom, name: str | None
) -> bool:
    """A write to a field that a model lacks is the same mistake as the read, and excuses none."""
    if not isinstance(owner, (Instance, ClassValue)) or not (maker := maker_of(program, owner.cls)):
        return False
    is_on_class = ClassValue in map(type, _receivers(program, scope, target))
    return not is_on_class and maker.is_meant_as_field(program, owner.cls, name)


def takes_unseen_stores(program: Program, owner: Atom) -> bool:
    """Whether a store on a value of unknown type is a witness."""
    if type(owner) is Instance and owner.cls.module.name == "builtins":
        return "builtins.BaseException" in ancestor_names(program, owner.cls)
    maker = maker_of(program, owner.cls) if isinstance(owner, (Instance, ClassValue)) else None
    return maker is None or (type(owner) is Instance and maker.takes_any_attribute)


class _Passing(Flows):
    """Follows nothing but a parameter, so that each value keeps the type that it has there."""

    def moves(self, scope: Scope, value_id: Id, path: Path) -> tuple[Move, ...]:
        local = scope.get(value_id, v.Local)
        bindings = scope.reaching(local.value) if local and not path else ()
        return tuple(Move(scope, number) for number, _ in scope.each(bindings, v.Param))


@query(on_cycle=())
def _receivers(program: Program, scope: Scope, value_id: Id) -> Type:
    """The type of a value, and the known ones of what callers pass for it."""
    route = origins(_Passing(program), scope, value_id, into_callers=True).route
    passed = (
        atom
        for move in route[1:]
        if not (move.path or move.scope.get(move.id, v.Param))
        for atom in _type_seen(program, move.scope, move.id)
    )
    known = tuple(atom for atom in passed if type(atom) is not Unknown)
    return union([_type_seen(program, scope, value_id), known])


def _type_seen(program: Program, scope: Scope, value_id: Id) -> Type:
    named = defined_scopes(reference_symbols(program, scope, value_id))  # even in deep loops
    classes = tuple(ClassValue(cls) for cls in named if cls.kind == "class")
    return classes or type_of(program, scope, value_id)


def _fit(program: Program, atom: Atom, owner: Atom) -> bool | None:
    if is_mock(program, atom):
        return False
    if type(atom) is Unknown:
        return None
    if type(atom) is Function:
        return type(owner) is Function and atom.scopes[-1] is owner.scopes[-1]
    if type(atom) is Importable:
        return type(owner) is Importable and atom.name == owner.name
    if not isinstance(atom, (Instance, ClassValue)):
        return atom == owner
    if type(owner) is Importable and atom.cls.full_name == "types.ModuleType":
        return owner.in_project or None  # one that was imported by a computed name
    if not atom.exact and is_interface(program, atom.cls):
        return None
    if isinstance(owner, (Instance, ClassValue)) and _are_related(program, atom, owner):
        return type(atom) is ClassValue or type(owner) is Instance
    return None if type(atom) is Instance and _may_stand_for_another(program, atom.cls) else False


def _are_related(
    program: Program, receiver: Instance | ClassValue, owner: Instance | ClassValue
) -> bool:
    """Whether one object could be both, or the owner inherits what is set on the receiver."""
    if receiver.cls is owner.cls:
        return True
    if is_subclass(program, receiver.cls, owner.cls):
        return not owner.exact
    if receiver.exact and type(receiver) is Instance:
        return False
    below = subclasses(program, receiver.cls) if receiver.cls.module.in_project else ()
    return is_subclass(program, owner.cls, receiver.cls) or (
        not owner.exact and any(is_subclass(program, subclass, owner.cls) for subclass in below)
    )


def _may_stand_for_another(program: Program, cls: Scope) -> bool:
    """Whether its instances are classes, modules, or proxies that pass stores on."""
    return not _OF_ANY_CLASS.isdisjoint(ancestor_names(program, cls)) or any(
        {"__setattr__", "__getattr__"} <= base.body.bindings.keys() and not is_closed(program, base)
        for base in known_ancestors(program, cls)
    )


@query(on_cycle=())
def _outside_stores(program: Program) -> tuple[ComputedStore, ...]:
    modules = filter(None, map(program.project.module, program.project.paths_with("store:*")))
    stores = (store for module in modules for store in computed_stores(program, module))
    # A `__setattr__` only passes on what is stored elsewhere.
    return tuple(one for one in stores if one.method is None and one.scope.name != "__setattr__")


def stores_naming(program: Program, name: str) -> Iterator[ComputedStore]:
    """The computed stores that are seen to be given a name, as by a loop over a list of them."""
    for store in _outside_stores(program):
        if name in store.names or (
            WILDCARD in store.names and name in names_passed(program, store)
        ):
            yield store


def _may_set(program: Program, store: ComputedStore, owner: Atom, wanted: Wanted) -> bool:
    if not (wanted.may_follow(store.scope) and overlap({wanted.name}, store.names)):
        return False
    if isinstance(owner, (Instance, ClassValue)) and store.only_copies(program, owner.cls):
        return False
    if wanted.is_called and store.sets_plain_data(program):
        return False
    if store.is_checked and _is_refused(program, store.scope, store.target, owner, wanted):
        return False
    fit = may_be(program, store.scope, store.target, owner)
    if fit:
        given = (
            names_passed(program, store) if _is_named_by_callers(program, store) else store.names
        )
        return overlap({wanted.name}, given - ANYTHING) or (
            WILDCARD in given
            and not _is_aimed_at_field(program, store.scope, store.target, owner, None)
        )
    if fit is not None:
        return False
    if isinstance(owner, (Instance, ClassValue)) and _is_descriptor_of(program, store, owner.cls):
        return store.scope.name == "__set_name__" or not wanted.ignores_data
    # Any name on anything is no witness: one of the two must be known.
    names = store.names | names_passed(program, store)
    spelled = frozenset(name for name in names if name.strip("_" + WILDCARD))
    return overlap({wanted.name}, spelled) and takes_unseen_stores(program, owner)


def _is_named_by_callers(program: Program, store: ComputedStore) -> bool:
    """Whether the name is a parameter of a function, all of whose uses are calls that are seen."""
    function, project = store.scope, program.project
    if function.kind != "function" or not function.get(function.origin(store.key), v.Param):
        return False
    if function.header.decorators or function.name.startswith("__"):
        return False
    seen = {(site.scope, site.id) for site in sites_of_function(evaluators(program)[0], function)}
    names = spellings(program, function.name)
    return not any(project.paths_with("use:" + name) for name in names) and all(
        (scope, call_id) in seen
        for name in names
        for scope in project.scopes_with("call:" + name)
        for call_id, _ in scope.calls_named(name)
    )


def _is_descriptor_of(program: Program, store: ComputedStore, cls: Scope) -> bool:
    descriptor = store.scope.owner
    if descriptor is None or store.scope.name not in ("__set_name__", "__set__", "__get__"):
        return False
    return any(
        type(made) is ClassValue and is_subclass(program, made.cls, descriptor)
        for host in known_ancestors(program, cls)
        if host.module.in_project
        for callee in _applied_in(host)
        for made in plain_type_of(program, host, callee)
    )


def _applied_in(cls: Scope) -> Iterator[Id]:
    """What a class body calls, or uses as a decorator."""
    yield from (call.func for _, call in cls.calls())
    yield from (one for definition in cls.body.definitions for one in definition.decorators)


@query(on_cycle=ANYTHING)
def names_passed(program: Program, store: ComputedStore) -> Patterns:
    """The names that the project's callers give to a function which stores under them."""
    scope, names = store.scope, set[str]()
    sites = sites_of_function(evaluators(program)[0], scope) if scope.kind == "function" else ()
    for site in sites:
        found = Evaluator(program, scope, _arguments(program, site)).of(store.key)
        names |= patterns(contents(found) if type(only(found)) is Items else found)
    return frozenset(names) if sites else ANYTHING


def _arguments(program: Program, site: CallSite) -> dict[Id, Constants]:
    passed = site.match().passed
    given = {number: constants(program, site.scope, argument) for number, argument in passed}
    for number, parameter in enumerate(site.callee.header.parameters):
        if parameter.kind is ParameterKind.VAR_KEYWORD:
            keywords = site.scope.each(site.call.keywords, v.Keyword)
            names = (
                name for _, word in keywords for name in keyword_names(program, site.scope, word)
            )
            given[number] = (Items("dict", (tuple(sorted(names)),), is_exact=False),)
    return given


def keyword_names(program: Program, scope: Scope, keyword: v.Keyword) -> Patterns:
    """The name of a keyword argument, or those that a `**spread` may bring."""
    name = keyword.name
    return frozenset({name}) if name else texts_inside(program, scope, keyword.value)
