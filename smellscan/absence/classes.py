"""Proves that a class, or an instance of one, lacks a name."""

from collections.abc import Iterator

from smellscan.absence.abstract import classes_with
from smellscan.absence.computed import ComputedStore, computed_stores
from smellscan.absence.doubts import (
    Doubt,
    MembersTable,
    Wanted,
    is_bound_on_some_platform,
    is_interface,
    is_private_to_stub,
    may_be_compiled_in,
)
from smellscan.absence.filling import constructing_methods, hands_itself_over
from smellscan.absence.hidden_heirs import hidden_heir_may_have
from smellscan.absence.hooks import (
    decorator_may_add,
    hook_may_supply,
    is_closed,
    made_instead,
    maker_of,
    may_change_class,
    metaclass_may_add,
    stands_for_others,
)
from smellscan.absence.library_search import (
    defining_subclasses,
    extensions_of,
    is_assigned_in,
    is_named_in_class,
    is_passed_by_name,
    is_served_from_linked,
    library_subclasses,
    modules_holding_instance,
    package_of,
    plugins_of,
)
from smellscan.absence.stores import names_passed, store_doubt
from smellscan.dataflow.evaluate import ANYTHING, Patterns, overlap, texts
from smellscan.facts import values as v
from smellscan.program.calls.callgraph import callers
from smellscan.program.names.resolution import (
    Unresolved,
    defined_scopes,
    reference_symbols,
    source_twins,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    ancestor_names,
    ancestry,
    is_subclass,
    is_typed_dict,
    known_ancestors,
    metaclass,
    public_names,
    subclasses,
)
from smellscan.program.types.decorators import combined_effect
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.members import member_type, shows_member
from smellscan.program.types.model import ClassValue, Instance
from smellscan.program.types.stores import is_set_by_methods, project_stores, self_stores, stores_in

_COPYING = ("__setstate__", "__setattr__", "__copy__", "__deepcopy__", "__set__")


@query(on_cycle=Doubt.UNREADABLE)
def object_doubt(program: Program, atom: Instance | ClassValue, wanted: Wanted) -> Doubt | None:
    """None if a class, its bases and any subclass that it may stand for all lack a name."""
    cls, name = atom.cls, wanted.name
    if not atom.exact and is_interface(program, cls):
        return Doubt.INTERFACE
    # The project's own witnesses come first, as they need no library's source.
    if not atom.exact and any(
        wanted.may_follow(heir) and is_subclass(program, heir, cls)
        for heir in classes_with(program, name)
    ):
        return Doubt.SUBCLASS
    is_mistake = _is_known_mistake(program, cls, name)
    if not is_mistake and (found := hierarchy_doubt(program, cls, wanted)):
        return found
    if type(atom) is Instance and not atom.exact and stands_for_others(program, cls):
        return Doubt.REPLACED
    if not atom.exact and _project_subclass_may_have(program, atom, wanted):
        return Doubt.SUBCLASS
    if (found := store_doubt(program, atom, wanted)) or is_mistake:
        return found
    return _library_doubt(program, atom, wanted)


def _library_doubt(program: Program, atom: Instance | ClassValue, wanted: Wanted) -> Doubt | None:
    """What the libraries of a class may set on it, or derive from it."""
    cls, name = atom.cls, wanted.name
    maker = maker_of(program, cls)
    is_schema = maker is not None and maker.is_schema
    others = made_instead(program, cls) if type(atom) is Instance else ()
    if any(shows_member(program, other, name) for other in others):
        return Doubt.REPLACED
    for package in () if is_schema else _packages(program, cls):
        setters = (
            package,
            *(() if cls.module.in_project else extensions_of(program, package, wanted.nearby)),
        )
        if any(is_assigned_in(program, setter, name) for setter in setters):
            return Doubt.STORED
    if any(
        is_private_to_stub(program, stub.module, name)
        and is_assigned_in(program, package_of(stub), name)
        for stub in known_ancestors(program, cls)
    ):
        return Doubt.STORED
    if atom.exact or cls.module.in_project:
        return None
    for package in dict.fromkeys([package_of(cls), *_relevant(program, cls, wanted.nearby)]):
        for subclass in library_subclasses(program, package, cls, name):
            if is_schema and not shows_member(program, Instance(subclass), name):
                continue
            has_it = member_type(evaluators(program)[0], Instance(subclass, exact=True), name)
            # A decorator may generate the members that its class names.
            if has_it is not None or (
                subclass.header.decorators and is_named_in_class(subclass, name)
            ):
                return Doubt.SUBCLASS
    return Doubt.SUBCLASS if not is_schema and _is_extended_with(program, cls, wanted) else None


def _is_extended_with(program: Program, cls: Scope, wanted: Wanted) -> bool:
    """Whether a plug-in that the project uses has a subclass of a library's with a name."""
    host = package_of(cls)
    plugins = (*extensions_of(program, host, wanted.nearby), *plugins_of(program, host))
    return any(defining_subclasses(program, plugin, cls, wanted.name) for plugin in plugins)


def hierarchy_doubt(program: Program, cls: Scope, wanted: Wanted) -> Doubt | None:
    """What a class, its bases and its metaclass may add."""
    table, name = program.knowledge.load(MembersTable), wanted.name
    names = ancestor_names(program, cls)
    if not {*names, *(one.partition(".")[0] for one in names)}.isdisjoint(table.open):
        return Doubt.OPEN
    if not wanted.ignores_data and not names.isdisjoint(table.data_only):
        return Doubt.HOOK
    if any(f"{one}.{name}" in table.run_time for one in names):
        return Doubt.RUN_TIME
    maker = maker_of(program, cls)
    if maker and maker.may_add(program, cls, name, is_called=wanted.ignores_data):
        return Doubt.FRAMEWORK
    if metaclass_may_add(program, cls, name):
        return Doubt.METACLASS
    asked = Wanted(name, wanted.is_called, is_on_class=wanted.is_on_class)
    for one in ancestry(program, cls):
        if type(one) is Unresolved:
            return Doubt.UNREADABLE
        if found := class_doubt(program, one, asked):
            return found
    family = [] if wanted.ignores_data else known_ancestors(program, cls)
    return Doubt.HOOK if is_served_from_linked(program, family, name) else None


@query(on_cycle=Doubt.UNREADABLE)
def class_doubt(program: Program, cls: Scope, wanted: Wanted) -> Doubt | None:
    """What one class, without its bases, may add."""
    name = wanted.name
    if is_bound_on_some_platform(program, cls, name) or is_set_by_methods(program, cls, name):
        return Doubt.ELSEWHERE
    data_only = program.knowledge.load(MembersTable).data_only
    twins = source_twins(program, cls)
    if is_closed(program, cls) or not set(public_names(cls)).isdisjoint(data_only):
        is_in_source = any(shows_member(program, Instance(twin), name) for twin in twins)
        return Doubt.ELSEWHERE if is_in_source else None
    if cls.module.is_stub and not twins and may_be_compiled_in(program, cls.module, name):
        return Doubt.UNREADABLE
    if may_change_class(program, cls, name):
        return Doubt.REPLACED
    for one in (base for twin in twins for base in known_ancestors(program, twin)):
        if not one.module.is_stub and (found := class_doubt(program, one, wanted)):
            return found
    if not cls.module.in_project and _is_set_within(cls, name):
        return Doubt.STORED
    if decorator_may_add(program, cls, name):
        return Doubt.DECORATOR
    if not wanted.is_on_class and hook_may_supply(program, cls, name):
        return Doubt.HOOK
    if _body_may_bind(cls, name) or any(
        overlap({name}, store.names)
        and _adds_to(program, store, cls, wanted)
        and not _is_refused(program, store, cls, name)
        for module in modules_holding_instance(program, cls)
        for store in computed_stores(program, module)
    ):
        return Doubt.COMPUTED
    is_filled = not cls.module.is_stub and hands_itself_over(program, cls, wanted)
    return Doubt.HANDED_OVER if is_filled else None


def is_instance_only(program: Program, cls: Scope, name: str) -> bool:
    """Whether only instances have a member, which is then not there to patch on the class."""
    if metaclass(program, cls) or any(
        store.owner is None and not _is_instance(program, store.scope, store.base)
        for store in project_stores(program, name)
    ):
        return False
    for one in ancestry(program, cls):
        if type(one) is Unresolved or one.full_name == "typing.NamedTuple":
            return False
        sources = source_twins(program, one) if one.module.is_stub else (one,)
        if not sources and name in one.body.bindings:
            return False
        if any(_may_be_on_class(program, source, name) for source in sources):
            return False
    lines = () if cls.module.in_project else cls.module.lines
    return not any(f"{cls.name}.{name} =" in line for line in lines)


def _is_instance(program: Program, scope: Scope, value_id: v.Id) -> bool:
    return all(type(atom) is Instance for atom in plain_type_of(program, scope, value_id))


def _may_be_on_class(program: Program, cls: Scope, name: str) -> bool:
    bindings = cls.each(cls.body.bindings.get(name, ()), v.Bound)
    hooks = ("__slots__", "__init_subclass__")
    decorators = cls.outer.each(cls.header.decorators, v.Call)
    return (
        any(bound.value != v.NONE for _, bound in bindings)
        or any(hook in cls.body.bindings for hook in hooks if cls.module.name != "builtins")
        or any(store.scope.receiver != "instance" for store in self_stores(program, cls, name))
        or any(cls.outer.argument(call, None, "slots") != v.NONE for _, call in decorators)
        or not combined_effect(evaluators(program)[0], cls).keeps_identity
        or any(
            overlap({name}, store.names) and not _is_instance(program, store.scope, store.target)
            for store in computed_stores(program, cls.module)
        )
    )


def _is_known_mistake(program: Program, cls: Scope, name: str) -> bool:
    """Listed for this very class, and in none of the source: no hook or subclass will have it."""
    table = program.knowledge.load(MembersTable)
    if cls.module.in_project or not table.lists_as_mistake(public_names(cls), name):
        return False
    family = known_ancestors(program, cls)
    family += [twin for one in family for twin in source_twins(program, one)]
    return bool(_packages(program, cls)) and not any(
        name in one.body.bindings
        or "__getattr__" in one.body.bindings
        or self_stores(program, one, name)
        for one in family
    )


def _project_subclass_may_have(
    program: Program, atom: Instance | ClassValue, wanted: Wanted
) -> bool:
    # Nearly every `str` or `dict` is a plain one, so there only a member that is seen will do.
    must_show = atom.cls.module.name == "builtins" and wanted.ignores_data
    for subclass in _project_subclasses(program, atom.cls):
        if not wanted.may_follow(subclass):
            continue  # a fake that has the member hides the fault from the tests
        if shows_member(program, Instance(subclass), wanted.name):
            return True
        if not must_show and (
            member_type(evaluators(program)[0], type(atom)(subclass, (), True), wanted.name)
            or hierarchy_doubt(program, subclass, wanted)
        ):
            return True
    return atom.cls.module.in_project and hidden_heir_may_have(program, atom.cls, wanted)


@query(on_cycle=())
def _project_subclasses(program: Program, cls: Scope) -> tuple[Scope, ...]:
    if cls.module.in_project:
        return subclasses(program, cls)
    # They may derive from it by way of other library classes.
    classes = program.project.scopes_with("base:*")
    heirs = (heir for heir in classes if is_subclass(program, heir, cls))
    return tuple(heir for heir in heirs if not is_typed_dict(program, heir))  # it has no instances


def _relevant(program: Program, cls: Scope, nearby: tuple[str, ...]) -> Iterator[str]:
    """Exceptions come from anywhere; other standard classes are extended within the standard."""
    is_exception = "builtins.BaseException" in ancestor_names(program, cls)
    if cls.full_name == "builtins.dict":
        yield "collections"
    if cls.full_name == "socket.socket" and program.project.paths_with("import:ssl"):
        yield "ssl"  # a connection is wrapped in one module and used in others
    for package in nearby:
        found = program.libraries.find(package)
        if found and (is_exception or (found.is_stdlib and cls.module.name != "builtins")):
            yield package


def _packages(program: Program, cls: Scope) -> list[str]:
    """The third-party packages of a class and its bases, those that are accounted for aside."""
    family = known_ancestors(program, cls)
    closed = (one for one in family if is_closed(program, one))
    settled = {base for one in closed for base in known_ancestors(program, one)}
    names = (package_of(one) for one in family if not one.module.in_project and one not in settled)
    found = filter(None, map(program.libraries.find, dict.fromkeys(names)))
    return [one.name for one in found if not one.is_stdlib]


def _is_set_within(cls: Scope, name: str) -> bool:
    """Whether `__new__` or a class method sets a name on an instance that it has made."""
    return any(
        not store.is_update and store.scope.get(store.scope.origin(store.base), v.Call) is not None
        for method in cls.module.scopes_with("store:" + name)
        if method.owner is cls and method.receiver == "class"
        for store in stores_in(method, name)
    )


def _body_may_bind(cls: Scope, name: str) -> bool:
    """By `locals()`, or as one of its `__slots__`."""
    if any(cls.path(call.func) in ("vars", "locals") for _, call in cls.calls()):
        return True
    return "__slots__" in cls.body.bindings and any(
        type(value) is v.Const and value.value == name for value in cls.values
    )


def _is_refused(program: Program, store: ComputedStore, cls: Scope, name: str) -> bool:
    """Whether a method's `setattr` on its own instance would raise rather than add a name."""
    is_own = store.is_checked and store.method and store.method.receiver == "instance"
    maker = maker_of(program, cls) if is_own else None
    return maker is not None and maker.refuses_store(program, Instance(cls, exact=True), name)


def _adds_to(program: Program, store: ComputedStore, cls: Scope, wanted: Wanted) -> bool:
    """Whether a computed store beside a class could give it, or its instances, a name."""
    scope, method = store.scope, store.method
    if method and method.owner is cls and store.only_copies(program, cls):
        return False
    if method is None:
        if cls.module.in_project:
            return False  # `store_doubt` goes through all of the project's
        if cls in defined_scopes(reference_symbols(program, scope, store.target)):
            return True
        target = scope.values[scope.origin(store.target)]
        is_made_here = type(target) is v.Call and scope.last_name(target.func) == cls.name
        is_singled_out = not wanted.ignores_data or is_made_here or type(target) is v.Outer
        kinds = (ClassValue, Instance) if is_singled_out else (ClassValue,)
        targets = plain_type_of(program, scope, store.target)
        return any(isinstance(one, kinds) and one.cls is cls for one in targets)
    if method.owner is not cls or method.name in _COPYING:
        return False
    if wanted.is_on_class and method.receiver == "instance" and not method.header.decorators:
        return False
    if cls.module.in_project and wanted.ignores_data and scope is method:
        names = names_passed(program, store)  # a setter of data gives only the methods it is told
        return overlap({wanted.name}, names - ANYTHING if store.sets_given_data(program) else names)
    if cls.module.in_project or not wanted.ignores_data or method.receiver == "class":
        return True
    if method in constructing_methods(cls) or is_passed_by_name(program, method, wanted.name):
        return True
    # Outside construction a library sets data, or what its caller names.
    if not store.is_new and any(statement.kind == "raise" for statement in method.body.statements):
        return False  # a setter that can refuse a name takes only those that its class has
    return bool(callers(program, method)) or overlap({wanted.name}, _names_set(program, store))


def _names_set(program: Program, store: ComputedStore) -> Patterns:
    """The names that a library's class gives to its own setter."""
    setter, cls = store.scope, store.scope.outer
    key = setter.get(setter.origin(store.key), v.Param)
    receiver = setter.header.parameters[0].name if key else ""
    if key is None or not is_named_in_class(cls, f"{receiver}.{setter.name}"):
        return frozenset()
    return frozenset(
        name
        for method in cls.children
        for _, call in method.calls()
        if method.own_member(call.func) == setter.name
        for name in texts(program, method, method.argument(call, key.index - 1, key.name))
    )
