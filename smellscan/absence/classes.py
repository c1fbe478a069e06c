"""Proves that a class, or an instance of one, lacks a name."""

import re
from collections.abc import Iterator

from smellscan.absence.computed import ComputedStore, computed_stores
from smellscan.absence.doubts import (
    Doubt,
    MembersTable,
    is_bound_on_some_platform,
    is_stored_in_project,
    may_be_compiled_in,
)
from smellscan.absence.fallbacks import could_supply
from smellscan.absence.library_search import (
    is_assigned_in,
    is_passed_by_name,
    library_subclasses,
    package_of,
)
from smellscan.dataflow.texts import overlap
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callsites import sites_of_call
from smellscan.program.names.resolution import (
    Unresolved,
    defined_scopes,
    own_symbols,
    reference_symbols,
    source_twins,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    ancestor_names,
    ancestry,
    is_protocol,
    is_subclass,
    known_ancestors,
    metaclass,
    public_names,
    subclasses,
)
from smellscan.program.types.decorators import combined_effect, decorator_effect
from smellscan.program.types.inference import evaluators, plain_type_of
from smellscan.program.types.members import member_type
from smellscan.program.types.model import ClassValue, Instance
from smellscan.program.types.stores import project_stores, self_stores

_DICT_VIEWS = ("dict_keys", "dict_values", "dict_items")
_OF_A_CACHE = ("cache_clear", "cache_info", "cache_parameters")
_NOT_FILLING = ("__init__", "__setattr__", "setattr", "print", "append", "add", "remove", "put")
_COPYING = ("__setstate__", "__setattr__", "__copy__", "__deepcopy__", "__set__", "copy")
_CONSTRUCTING = ("__init__", "__new__", "__init_subclass__", "__post_init__", "__set_name__")


@query(on_cycle=Doubt.DYNAMIC)
def object_doubt(
    program: Program,
    atom: Instance | ClassValue,
    name: str,
    is_called: bool,
    nearby: tuple[str, ...],
) -> Doubt | None:
    """None if a class, its bases and any subclass that it may stand for all lack a name."""
    cls = atom.cls
    if not atom.exact and is_interface(program, cls):
        return Doubt.ABSTRACT
    is_mistake = _is_known_mistake(program, cls, name)
    if not is_mistake and (found := _hierarchy_doubt(program, cls, name, is_called)):
        return found
    for subclass in () if atom.exact else _project_subclasses(program, cls):
        if _could_have(program, type(atom)(subclass, (), True), name, is_called):
            return Doubt.SUBCLASS
    if is_stored_in_project(program, cls, name):
        return Doubt.STORED
    if is_mistake:
        return None
    if any(is_assigned_in(program, package, name) for package in _packages(program, cls)):
        return Doubt.STORED
    if atom.exact or cls.module.in_project:
        return None
    for package in dict.fromkeys([package_of(cls), *_relevant(program, cls, nearby)]):
        for subclass in library_subclasses(program, package, cls, name):
            has_it = member_type(evaluators(program)[0], Instance(subclass, exact=True), name)
            if has_it is not None or _delegates(subclass, name):
                return Doubt.SUBCLASS
    return None


def is_instance_only(program: Program, cls: Scope, name: str) -> bool:
    """Whether only instances have a member, which is then not there to patch on the class."""
    if metaclass(program, cls) or any(
        store.owner is None and not _is_instance(program, store.scope, store.base)
        for store in project_stores(program, name)
    ):
        return False
    for one in ancestry(program, cls):
        if type(one) is Unresolved:
            return False
        sources = source_twins(program, one) if one.module.is_stub else (one,)
        if not sources and (name in one.body.bindings or one.name == "NamedTuple"):
            return False
        if one.name == "NamedTuple" or any(_may_be_on_class(program, s, name) for s in sources):
            return False
    return not any(f"{cls.name}.{name} =" in line for line in cls.module.lines)


def _is_instance(program: Program, scope: Scope, value_id: Id) -> bool:
    return all(type(atom) is Instance for atom in plain_type_of(program, scope, value_id))


def _may_be_on_class(program: Program, cls: Scope, name: str) -> bool:
    bindings = cls.each(cls.body.bindings.get(name, ()), v.Bound)
    hooks = ("__slots__", "__init_subclass__")
    return (
        any(bound.value != NONE for _, bound in bindings)
        or any(hook in cls.body.bindings for hook in hooks if cls.module.name != "builtins")
        or any(store.scope.receiver != "instance" for store in self_stores(program, cls, name))
        or any("slots" in cls.outer.source(one) for one in cls.header.decorators)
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


@query(on_cycle=())
def _project_subclasses(program: Program, cls: Scope) -> tuple[Scope, ...]:
    if cls.module.in_project:
        return subclasses(program, cls)
    # They may derive from it by way of other library classes.
    classes = program.project.scopes_with("base:*")
    return tuple(one for one in classes if is_subclass(program, one, cls))


def _could_have(program: Program, atom: Instance | ClassValue, name: str, is_called: bool) -> bool:
    found = member_type(evaluators(program)[0], atom, name)
    return found is not None or _hierarchy_doubt(program, atom.cls, name, is_called) is not None


def _delegates(cls: Scope, name: str) -> bool:
    """Whether a decorated class names a member in its text, as one does that has it generated."""
    if not cls.header.decorators:
        return False
    first = cls.outer.values[cls.header.decorators[0]].line
    word = re.compile(rf"\b{re.escape(name)}\b")
    return any(map(word.search, cls.module.lines[first - 1 : cls.header.end_line]))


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
    """The third-party packages that a class or its bases come from."""
    names = (package_of(one) for one in known_ancestors(program, cls) if not one.module.in_project)
    found = filter(None, map(program.libraries.find, dict.fromkeys(names)))
    return [one.name for one in found if not one.is_stdlib]


def is_interface(program: Program, cls: Scope) -> bool:
    """Whether a value declared as this class may be of any class."""
    interfaces = program.knowledge.load(MembersTable).interfaces
    is_listed = cls.module.name in interfaces or not set(public_names(cls)).isdisjoint(interfaces)
    is_concrete = cls.module.in_project or cls.name in _DICT_VIEWS
    return (is_listed and not is_concrete) or is_protocol(program, cls)


def _hierarchy_doubt(program: Program, cls: Scope, name: str, is_called: bool) -> Doubt | None:
    table = program.knowledge.load(MembersTable)
    names = ancestor_names(program, cls)
    if any(one.partition(".")[0] in table.open for one in names):
        return Doubt.UNREADABLE
    if not names.isdisjoint(table.open) or (
        not is_called and not names.isdisjoint(table.data_only)
    ):
        return Doubt.DYNAMIC
    if any(f"{one}.{name}" in table.run_time for one in names):
        return Doubt.ELSEWHERE
    if has_open_metaclass(program, cls):
        return Doubt.DYNAMIC
    for one in ancestry(program, cls):
        if type(one) is Unresolved:
            return Doubt.UNREADABLE
        if found := class_doubt(program, one, name, is_called):
            return found
    return None


def has_open_metaclass(program: Program, cls: Scope) -> bool:
    """Whether a class's metaclass may give it members."""
    meta = metaclass(program, cls)
    return meta is not None and not _leaves_classes_closed(program, meta)


def _leaves_classes_closed(program: Program, meta: Scope | Unresolved) -> bool:
    closed = program.knowledge.load(MembersTable).closed
    for one in ancestry(program, meta) if isinstance(meta, Scope) else (meta,):
        if not set(public_names(one)).isdisjoint(closed):
            return True
        hooks = ("__new__", "__init__", "__prepare__", "__getattr__", "__getattribute__")
        if not isinstance(one, Scope) or any(hook in one.body.bindings for hook in hooks):
            return False
    return True


@query(on_cycle=Doubt.DYNAMIC)
def class_doubt(program: Program, cls: Scope, name: str, is_called: bool) -> Doubt | None:
    """What one class, without its bases, may add."""
    table = program.knowledge.load(MembersTable)
    if is_bound_on_some_platform(program, cls, name) or self_stores(program, cls, name):
        return Doubt.ELSEWHERE
    if not set(public_names(cls)).isdisjoint((*table.closed, *table.data_only)):
        return None
    twins = source_twins(program, cls)
    if cls.module.is_stub and not twins and may_be_compiled_in(program, cls.module, name):
        return Doubt.UNREADABLE
    if self_stores(program, cls, "__class__"):
        return Doubt.SUBCLASS
    for twin in twins:
        for one in known_ancestors(program, twin):
            found = None if one.module.is_stub else class_doubt(program, one, name, is_called)
            if found:
                return found
    if name in _OF_A_CACHE and not {"lru_cache", "cache"}.isdisjoint(cls.decorator_names):
        return Doubt.DYNAMIC
    if _is_rebuilt(program, cls) or _is_open_by_choice(cls) or _class_supplies(program, cls, name):
        return Doubt.DYNAMIC
    if cls.module.in_project and not is_called and _is_filled_by_library(program, cls):
        return Doubt.STORED
    for store in computed_stores(program, cls.module):
        if overlap({name}, store.names) and _adds_to(program, store, cls, name, is_called):
            return Doubt.DYNAMIC
    return None


def _is_filled_by_library(program: Program, cls: Scope) -> bool:
    """Whether a method hands `self` to foreign code for no result, as `populate(self)` does."""
    for method in cls.children:
        dropped = [one.operands[0] for one in method.body.statements if one.kind == "expr"]
        for call_id, call in method.each(dropped, v.Call):
            keywords = [one.value for _, one in method.each(call.keywords, v.Keyword)]
            if method.last_name(call.func) in _NOT_FILLING or not any(
                map(method.method_of_self, (*call.args, *keywords))
            ):
                continue
            sites = sites_of_call(evaluators(program)[0], method, call_id)
            if not sites or not all(site.callee.module.in_project for site in sites):
                return True
    return False


def _is_rebuilt(program: Program, cls: Scope) -> bool:
    """Whether a decorator may replace a class, or add to it."""
    closed = program.knowledge.load(MembersTable).closed
    return any(
        not decorator_effect(evaluators(program)[0], cls.outer, one).keeps_identity
        and not _is_listed(program, cls.outer, one, closed)
        for one in cls.header.decorators
    )


def _is_listed(program: Program, scope: Scope, decorator: Id, listed: list[str]) -> bool:
    call = scope.get(decorator, v.Call)
    if call and scope.argument(call, None, "these") != NONE:
        return False  # fields that the class body does not show
    functions = defined_scopes(reference_symbols(program, scope, call.func if call else decorator))
    return any(name in listed for one in functions for name in public_names(one))


def _is_open_by_choice(cls: Scope) -> bool:
    """By `locals()` in the class body, or a model that is configured to keep extra fields."""
    if any(cls.path(call.func) in ("vars", "locals") for _, call in cls.calls()):
        return True
    configured = [cls, *(one for one in cls.children if one.name == "Config")]
    keywords = [cls.outer.source(one) for one in cls.header.keywords]
    return any("allow" in one for one in keywords) or any(
        "allow" in scope.source(bound.value)
        and (key == "extra" or "extra" in scope.source(bound.value))
        for scope in configured
        for key in ("model_config", "extra")
        for _, bound in scope.each(scope.body.bindings.get(key, ()), v.Bound)
        if bound.value >= 0
    )


def _class_supplies(program: Program, cls: Scope, name: str) -> bool:
    if "__slots__" in cls.body.bindings and any(
        type(value) is v.Const and value.value == name for value in cls.values
    ):
        return True
    for hook in ("__getattr__", "__getattribute__"):
        symbols = own_symbols(program, cls, hook) if hook in cls.body.bindings else ()
        functions = defined_scopes(symbols)
        if hook == "__getattribute__" and cls.module.name == "builtins":
            continue
        if len(functions) < len(symbols) or any(could_supply(program, f, name) for f in functions):
            return True
    return False


def _adds_to(
    program: Program, store: ComputedStore, cls: Scope, name: str, is_called: bool
) -> bool:
    """Whether a computed store in a class's module could give the class or its instances a name."""
    scope = store.scope
    method = scope if store.target == 0 and scope.receiver else scope.method_of_self(store.target)
    if method is None:
        targets = plain_type_of(program, scope, store.target)
        own = ("self.__class__", "type(self)") if scope.owner is cls else ()
        if scope.source(store.target) in (cls.name, *own):
            return True
        is_made_here = scope.last_name(scope.origin(store.target)) == cls.name
        is_open = cls.module.in_project or not is_called or is_made_here
        kinds = (ClassValue, Instance) if is_open else (ClassValue,)
        return any(isinstance(one, kinds) and one.cls is cls for one in targets)
    if method.owner is not cls or method.name in _COPYING:
        return False
    if cls.module.in_project or not is_called or method.receiver == "class":
        return True
    # Outside construction a library sets data, or what its caller names.
    return (
        _runs_in_construction(cls, method)
        or bool(program.project.paths_with("call:" + method.name) and not _is_checked(method))
        or is_passed_by_name(program, method, name)
    )


def _is_checked(method: Scope) -> bool:
    """A setter that can refuse a name takes only those that its class has."""
    return any(statement.kind == "raise" for statement in method.body.statements)


def _runs_in_construction(cls: Scope, method: Scope) -> bool:
    reached = [one for one in cls.children if one.name in _CONSTRUCTING]
    for one in reached:
        called = {one.last_name(call.func) for _, call in one.calls()}
        reached += [
            other for other in cls.children if other.name in called and other not in reached
        ]
    return method in reached
