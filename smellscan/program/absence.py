"""Proves that a module, class or object lacks a name, or says what stands in the way of a proof."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.facts import values as v
from smellscan.program.classes import (
    ancestor_names,
    ancestry,
    is_protocol,
    is_subclass,
    known_ancestors,
    metaclass,
    public_names,
    subclasses,
)
from smellscan.program.computed import ComputedStore, computed_globals, computed_stores
from smellscan.program.conditions import is_live
from smellscan.program.decorators import combined_effect
from smellscan.program.fallbacks import could_supply
from smellscan.program.imports import Importable, files_of
from smellscan.program.inference import evaluators, plain_type_of
from smellscan.program.library_search import (
    is_assigned_in,
    is_in_binary,
    is_passed_by_name,
    library_subclasses,
    package_of,
)
from smellscan.program.members import member_type
from smellscan.program.names import (
    Unresolved,
    defined_scopes,
    exported_names,
    is_private_import,
    own_symbols,
    source_twins,
    star_imports,
)
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.program.stores import project_stores, self_stores
from smellscan.program.symbols import symbols_type
from smellscan.program.texts import ANYTHING, overlap
from smellscan.program.tracking import query
from smellscan.program.types import Atom, ClassValue, Function, Instance, Modelled, Super

_COPYING = ("__setstate__", "__setattr__", "__copy__", "__deepcopy__", "__set__", "copy")
_NOT_SETTING = ("patch", "object", "spy", "hasattr", "getattr")
_CONSTRUCTING = ("__init__", "__new__", "__init_subclass__", "__post_init__", "__set_name__")


class Doubt(StrEnum):
    """Why a name that was not found is still not proven absent, as `--stats` words it."""

    UNREADABLE = "compiled, or with a base or star import that cannot be read"
    ELSEWHERE = "exists in the source, on another platform or only at run time"
    DYNAMIC = "may be supplied by __getattr__, setattr, a decorator or a metaclass"
    STORED = "assigned from outside its class or module"
    SUBCLASS = "a subclass has it"
    ABSTRACT = "declared as an interface that any class may implement"


class MembersTable(Table, frozen=True):
    """See `rules/knowledge/members.toml`."""

    table_name: ClassVar[str] = "members"

    interfaces: list[str]
    open: list[str]
    closed: list[str]
    data_only: list[str]
    run_time: list[str]
    replacements: dict[str, str]
    renames: dict[str, str]


def doubt(
    program: Program, atom: Atom, name: str, *, is_called: bool = False, nearby: Iterable[str] = ()
) -> Doubt | None:
    """None if a name, which `member_type` did not find, is proven absent.

    `nearby` names the packages whose subclasses a declared class may also stand for.
    """
    if isinstance(atom, Modelled):
        return Doubt.STORED if program.project.paths_with("store:" + name) else None
    if name.startswith("__") or (name.startswith("_") and "__" in name):
        return Doubt.ELSEWHERE  # given by the interpreter, or mangled
    if isinstance(atom, Importable):
        return _module_doubt(program, atom, name)
    if isinstance(atom, Function):
        return _function_doubt(program, atom, name)
    if isinstance(atom, Super):
        return _super_doubt(program, atom, name)
    if isinstance(atom, (Instance, ClassValue)):
        plain = type(atom)(atom.cls, (), atom.exact)
        # What is set on instances as data is no more on the class than it is a method.
        is_called = is_called or isinstance(atom, ClassValue)
        return _object_doubt(program, plain, name, is_called, tuple(() if atom.exact else nearby))
    return Doubt.UNREADABLE


@query(on_cycle=Doubt.DYNAMIC)
def _module_doubt(program: Program, importable: Importable, name: str) -> Doubt | None:
    table = program.knowledge.load(MembersTable)
    modules = list(files_of(program, importable))
    has_source = any(not one.is_stub for one in modules)
    if (
        not modules
        or importable.is_guess
        or (not has_source and _may_be_compiled_in(program, modules[0], name))
    ):
        return Doubt.UNREADABLE
    if importable.name.partition(".")[0] in table.open:
        return Doubt.UNREADABLE
    if f"{importable.name}.{name}" in table.run_time:
        return Doubt.ELSEWHERE
    for module in modules:
        is_stubbed = bool(importable.stub_path) and not module.is_stub
        found = _namespace_doubt(program, module, name, is_stubbed, has_source, set())
        if found:
            return found
    if _is_stored_in_project(program, None, name):
        return Doubt.STORED
    is_third_party = not importable.in_project and not importable.is_stdlib
    package = importable.name.partition(".")[0]
    if is_third_party and any("sys.meta_path" in line for line in modules[-1].lines):
        return Doubt.DYNAMIC
    return Doubt.STORED if is_third_party and is_assigned_in(program, package, name) else None


def _namespace_doubt(
    program: Program,
    module: Module,
    name: str,
    is_stubbed: bool,
    has_source: bool,
    seen: set[Module],
) -> Doubt | None:
    """What one file, and those that it imports `*` from, may add. A stub outranks guesswork."""
    is_first = not seen
    seen.add(module)
    scope = module.scope
    exported = None if is_first else exported_names(program, module)
    if exported is not None and name not in exported:
        return None
    if not is_private_import(module, name) and _is_bound_on_some_platform(program, scope, name):
        return Doubt.ELSEWHERE
    if module.facts.problem or is_in_binary(program, module, name, is_module_level=True):
        return Doubt.UNREADABLE
    computed = computed_globals(program, module)
    if overlap({name}, computed - ANYTHING if is_stubbed else computed):
        return Doubt.DYNAMIC
    if is_first and not (module.is_stub and has_source) and _module_supplies(program, module, name):
        return Doubt.DYNAMIC
    for _, source in star_imports(program, scope):
        for inner in files_of(program, source) if source else ():
            is_stubbed_too = is_stubbed or bool(source and source.stub_path)
            if inner not in seen and (
                found := _namespace_doubt(program, inner, name, is_stubbed_too, has_source, seen)
            ):
                return found
    return None


def _module_supplies(program: Program, module: Module, name: str) -> bool:
    if "__getattr__" not in module.scope.body.bindings:
        return False
    text = "\n".join(module.lines)
    if "lazy_loader" in text and (".attach(" in text or ".attach_stub(" in text):
        return f'"{name}"' in text or f"'{name}'" in text
    symbols = own_symbols(program, module.scope, "__getattr__")
    return any(
        not isinstance(atom, Function) or could_supply(program, atom.scopes[-1], name)
        for atom in symbols_type(evaluators(program)[0], symbols)
    )


def _is_bound_on_some_platform(program: Program, scope: Scope, name: str) -> bool:
    environment = program.libraries.environment
    return any(
        is_live(environment, scope, scope.values[one], any_platform=True)
        for one in scope.body.bindings.get(name, ())
    )


def _function_doubt(program: Program, function: Function, name: str) -> Doubt | None:
    """A plain function has few attributes: most likely its call was left out."""
    last = function.scopes[-1]
    if any(one not in ("staticmethod", "classmethod", "overload") for one in last.decorator_names):
        return Doubt.DYNAMIC
    project = program.project
    is_replaced = project.paths_with("store:" + last.name) or project.paths_with(
        "text:" + last.name
    )
    if is_replaced or project.paths_with("store:" + name) or name.startswith("_"):
        return Doubt.STORED
    if last.module.in_project:
        return Doubt.DYNAMIC if computed_stores(program, last.module) else None
    twins = source_twins(program, last)
    is_standard = (found := program.libraries.find(package_of(last))) and found.is_stdlib
    if any(twin.header.decorators for twin in twins) or (last.module.is_stub and not is_standard):
        return Doubt.DYNAMIC
    return Doubt.STORED if is_assigned_in(program, package_of(last), name) else None


def _super_doubt(program: Program, atom: Super, name: str) -> Doubt | None:
    # With no base of its own, a class that calls `super()` expects to be mixed with others.
    if not atom.cls.header.bases or "Mixin" in atom.cls.name:
        return Doubt.SUBCLASS
    if any(name in one.body.bindings for one in known_ancestors(program, atom.cls)[1:]):
        return Doubt.ELSEWHERE  # an override for another version, which only that one calls
    for subclass in subclasses(program, atom.cls):
        others = [
            one for one in ancestry(program, subclass) if one not in ancestry(program, atom.cls)
        ]
        if any(isinstance(one, Unresolved) or name in one.body.bindings for one in others[1:]):
            return Doubt.SUBCLASS
    found = (
        _class_doubt(program, one, name, True) for one in known_ancestors(program, atom.cls)[1:]
    )
    return next(filter(None, found), None)


@query(on_cycle=Doubt.DYNAMIC)
def _object_doubt(
    program: Program,
    atom: Instance | ClassValue,
    name: str,
    is_called: bool,
    nearby: tuple[str, ...],
) -> Doubt | None:
    cls = atom.cls
    if not atom.exact and is_interface(program, cls):
        return Doubt.ABSTRACT
    found = _hierarchy_doubt(program, cls, name, is_called)
    if found:
        return found
    for subclass in () if atom.exact else _project_subclasses(program, cls):
        if _could_have(program, type(atom)(subclass, (), True), name, is_called):
            return Doubt.SUBCLASS
    if _is_stored_in_project(program, cls, name):
        return Doubt.STORED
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


def _project_subclasses(program: Program, cls: Scope) -> Iterable[Scope]:
    if cls.module.in_project:
        return subclasses(program, cls)
    # They may derive from it by way of other library classes.
    return (one for one in program.project.scopes_with("base:*") if is_subclass(program, one, cls))


def _could_have(program: Program, atom: Instance | ClassValue, name: str, is_called: bool) -> bool:
    found = member_type(evaluators(program)[0], atom, name)
    return found is not None or _hierarchy_doubt(program, atom.cls, name, is_called) is not None


def _delegates(cls: Scope, name: str) -> bool:
    """Whether a decorated class names a member in its text, as one does that has it generated."""
    if not cls.header.decorators:
        return False
    first = cls.outer.values[cls.header.decorators[0]].line
    return any(name in line for line in cls.module.lines[first - 1 : cls.header.end_line])


def _relevant(program: Program, cls: Scope, nearby: tuple[str, ...]) -> Iterator[str]:
    """Exceptions come from anywhere; other standard classes are extended within the standard."""
    is_exception = "builtins.BaseException" in ancestor_names(program, cls)
    if cls.full_name == "builtins.dict":
        yield "collections"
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
    return (is_listed and not cls.module.in_project) or is_protocol(program, cls)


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
    meta = metaclass(program, cls)
    if meta is not None and not _leaves_classes_closed(program, meta):
        return Doubt.DYNAMIC
    for one in ancestry(program, cls):
        if isinstance(one, Unresolved):
            return Doubt.UNREADABLE
        if found := _class_doubt(program, one, name, is_called):
            return found
    return None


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
def _class_doubt(program: Program, cls: Scope, name: str, is_called: bool) -> Doubt | None:
    """What one class, without its bases, may add."""
    table = program.knowledge.load(MembersTable)
    if _is_bound_on_some_platform(program, cls, name) or self_stores(program, cls, name):
        return Doubt.ELSEWHERE
    if not set(public_names(cls)).isdisjoint((*table.closed, *table.data_only)):
        return None
    twins = source_twins(program, cls)
    if cls.module.is_stub and not twins and _may_be_compiled_in(program, cls.module, name):
        return Doubt.UNREADABLE
    if self_stores(program, cls, "__class__"):
        return Doubt.SUBCLASS
    for twin in twins:
        for one in known_ancestors(program, twin):
            found = None if one.module.is_stub else _class_doubt(program, one, name, is_called)
            if found:
                return found
    if not combined_effect(evaluators(program)[0], cls).keeps_identity or _is_open_by_choice(cls):
        return Doubt.DYNAMIC
    if _class_supplies(program, cls, name):
        return Doubt.DYNAMIC
    for store in computed_stores(program, cls.module):
        if overlap({name}, store.names) and _adds_to(program, store, cls, name, is_called):
            return Doubt.DYNAMIC
    return None


def _may_be_compiled_in(program: Program, stub: Module, name: str) -> bool:
    """Stubs of compiled code leave out private names, and those written by hand often more."""
    return (
        name.startswith("_")
        or stub.in_project
        or is_in_binary(program, stub, name, is_module_level=False)
    )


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
        isinstance(value, v.Const) and value.value == name for value in cls.values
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
        if scope.owner is cls and scope.source(store.target) in ("self.__class__", "type(self)"):
            return True
        kinds = (ClassValue, Instance) if cls.module.in_project or not is_called else (ClassValue,)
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


def _is_named_in_text(program: Program, name: str) -> bool:
    """Whether the project has a name in a string, other than to patch or to probe for it."""
    for scope in program.project.scopes_with("text:" + name):
        calls = (call for _, call in scope.calls() if scope.last_name(call.func) in _NOT_SETTING)
        harmless = {argument for call in calls for argument in call.args}
        for number, value in enumerate(scope.values):
            if isinstance(value, v.Const) and value.value == name and number not in harmless:
                return True
    return False


def _runs_in_construction(cls: Scope, method: Scope) -> bool:
    reached = [one for one in cls.children if one.name in _CONSTRUCTING]
    for one in reached:
        called = {one.last_name(call.func) for _, call in one.calls()}
        reached += [
            other for other in cls.children if other.name in called and other not in reached
        ]
    return method in reached


def _is_stored_in_project(program: Program, cls: Scope | None, name: str) -> bool:
    """Whether the project may set a name on an instance of a class or (None) on a module."""
    # What a class assigns to its own `self` has been looked at, where that class is related.
    if any(store.owner is None for store in project_stores(program, name)):
        return True
    is_named = _is_named_in_text(program, name)
    if is_named and cls and metaclass(program, cls):
        return True  # such as a relationship's `backref`
    for path in program.project.paths_with("store:*"):
        module = program.project.module(path)
        for store in computed_stores(program, module) if module else ():
            is_own = store.scope.method_of_self(store.target) is not None
            if not is_own and overlap({name}, store.names):
                is_exact = name in store.names
                if is_exact or is_named or _may_target(program, store, cls):
                    return True
    return False


def _may_target(program: Program, store: ComputedStore, cls: Scope | None) -> bool:
    for atom in plain_type_of(program, store.scope, store.target):
        if cls is None and isinstance(atom, Importable):
            return True
        is_object = isinstance(atom, (Instance, ClassValue)) and atom.cls.name != "object"
        if cls and is_object and isinstance(atom, (Instance, ClassValue)):
            return is_subclass(program, cls, atom.cls) or is_subclass(program, atom.cls, cls)
    return False
