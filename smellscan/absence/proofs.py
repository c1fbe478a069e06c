"""Proves that a module, class or object lacks a name, or says what stands in the way of a proof."""

from msgspec.structs import replace

from smellscan.absence.abstract import awaits_subclass, is_finished_test, is_made
from smellscan.absence.classes import class_doubt, object_doubt
from smellscan.absence.doubts import Doubt, MembersTable, Wanted
from smellscan.absence.hooks import decorator_may_add, maker_of, metaclass_may_add
from smellscan.absence.library_search import is_assigned_in, package_of
from smellscan.absence.modules import module_doubt
from smellscan.absence.stores import may_be, store_doubt, stores_naming
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import Importable, files_of
from smellscan.program.names.resolution import Unresolved, source_twins
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.classes import ancestry, known_ancestors, metaclass, subclasses
from smellscan.program.types.inference import type_of
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Modelled, Super
from smellscan.program.types.stores import project_stores

_PLAIN_DECORATORS = {"builtins.staticmethod", "builtins.classmethod", "typing.overload"}


def doubt(program: Program, atom: Atom, wanted: Wanted) -> Doubt | None:
    """None if a name, which `member_type` did not find, is proven absent."""
    if wanted.is_special and _may_get_special(program, atom, wanted.name):
        return Doubt.RUN_TIME
    if type(atom) is Importable:
        return module_doubt(program, atom, Wanted(wanted.name, is_test=wanted.is_test))
    if type(atom) is Function:
        return _function_doubt(program, atom, wanted)
    if type(atom) is Super:
        return _super_doubt(program, atom, wanted.name)
    if isinstance(atom, (Instance, ClassValue)):
        nearby = () if atom.exact else wanted.nearby
        asked = replace(wanted, nearby=nearby, is_on_class=type(atom) is ClassValue)
        return object_doubt(program, type(atom)(atom.cls, (), atom.exact), asked)
    return store_doubt(program, atom, wanted) if isinstance(atom, Modelled) else Doubt.UNREADABLE


def protocol_doubt(program: Program, atom: Atom, wanted: Wanted) -> Doubt | None:
    """`doubt`, for a special method that the interpreter looks up on the class of a value."""
    if type(atom) is Function:
        return _function_doubt(program, atom, wanted)
    if type(atom) is Importable:  # one that rebinds its class, or its entry in `sys.modules`
        files = files_of(program, atom)
        return Doubt.REPLACED if not files or any(map(_may_replace_itself, files)) else None
    if type(atom) is ClassValue:
        is_plain = atom.exact and Unresolved not in map(type, ancestry(program, atom.cls))
        if not is_plain or metaclass(program, atom.cls):
            return Doubt.METACLASS
        return Doubt.DECORATOR if decorator_may_add(program, atom.cls, wanted.name) else None
    if type(atom) is not Instance:
        return Doubt.UNREADABLE
    on_class = replace(wanted, is_called=True, is_on_class=True)
    return object_doubt(program, Instance(atom.cls, (), atom.exact), on_class)


def _may_replace_itself(module: Module) -> bool:
    return "global:*" in module.facts.index or "store:__class__" in module.facts.index


def _may_get_special(program: Program, atom: Atom, name: str) -> bool:
    """The interpreter and libraries give special names that no source or stub shows."""
    if f"builtins.object.{name}" in program.knowledge.load(MembersTable).run_time:
        return True
    if type(atom) is Importable:
        return shows_member(program, instance_of(program, "types.ModuleType")[0], name)
    if type(atom) is not Instance or metaclass(program, atom.cls):
        return True
    family = known_ancestors(program, atom.cls)[:-1]
    return not family or any(not cls.module.in_project or cls.header.decorators for cls in family)


def _function_doubt(program: Program, function: Function, wanted: Wanted) -> Doubt | None:
    """A plain function has few attributes: most likely its call was left out."""
    last = function.scopes[-1]
    decorators = (dotted_names(program, last.outer, one) for one in last.header.decorators)
    if any(map(_PLAIN_DECORATORS.isdisjoint, decorators)):
        return Doubt.DECORATOR
    holders = [(store.scope, store.base) for store in project_stores(program, last.name)]
    named = stores_naming(program, last.name)
    wrapped = [(store.scope, store.target) for store in named if wanted.may_follow(store.scope)]
    # An interface's empty method stands for that of any class, which need not derive from it.
    is_declared = type(function.receiver) is Instance and not function.receiver.exact
    if wrapped and is_declared and last.is_placeholder:
        return Doubt.REPLACED
    if any(_may_hold(program, *holder, function) for holder in (*holders, *wrapped)):
        return Doubt.REPLACED
    if (found := store_doubt(program, function, wanted)) or last.module.in_project:
        return found
    if any(twin.header.decorators for twin in source_twins(program, last)):
        return Doubt.DECORATOR
    package = program.libraries.find(package_of(last))
    if last.module.is_stub and not (package and package.is_stdlib):
        return Doubt.UNREADABLE
    return Doubt.STORED if is_assigned_in(program, package_of(last), wanted.name) else None


def _binds(program: Program, cls: Scope, name: str) -> bool:
    """In its stub or its source: stubs leave out private methods."""
    twins = (base for twin in source_twins(program, cls) for base in known_ancestors(program, twin))
    return name in cls.body.bindings or any(name in twin.body.bindings for twin in twins)


def _may_hold(program: Program, scope: Scope, base: Id, function: Function) -> bool:
    """Whether a store may be on what a function is read from. Any module may have imported it."""
    last = function.scopes[-1]
    home = Importable(last.module.name, in_project=last.module.in_project)
    holder = function.receiver or (Instance(last.outer) if last.outer.kind == "class" else home)
    return may_be(program, scope, base, holder) is not False or (
        holder is home and Importable in map(type, type_of(program, scope, base))
    )


def _super_doubt(program: Program, atom: Super, name: str) -> Doubt | None:
    cls, order = atom.cls, ancestry(program, atom.cls)
    for subclass in subclasses(program, cls):
        others = [one for one in ancestry(program, subclass)[1:] if one not in order]
        if any(type(one) is Unresolved or _binds(program, one, name) for one in others):
            return Doubt.SUBCLASS
    # A class that nothing makes, and whose bases have no part in it, expects to be mixed in.
    is_alone = all(one.module.in_project for one in known_ancestors(program, cls)[:-1])
    family = (cls, *subclasses(program, cls))
    is_unused = is_alone and not any(is_made(program, one) for one in family)
    is_waiting = awaits_subclass(program, cls) or (is_unused and not cls.header.bases)
    if is_waiting and not is_finished_test(program, cls):
        return Doubt.ABSTRACT
    maker = maker_of(program, cls)
    if maker and maker.may_add(program, cls, name, is_called=True):
        return Doubt.FRAMEWORK
    if metaclass_may_add(program, cls, name):
        return Doubt.METACLASS
    bases = known_ancestors(program, cls)[1:]
    if any(name in one.body.bindings for one in bases):
        return Doubt.ELSEWHERE  # an override for another version, which only that one calls
    wanted = Wanted(name, is_on_class=True)
    found = (class_doubt(program, base, wanted) for base in bases)
    return next(filter(None, found), None)
