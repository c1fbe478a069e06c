"""Proves that a module, class or object lacks a name, or says what stands in the way of a proof."""

from collections.abc import Iterable

from smellscan.absence.classes import class_doubt, has_open_metaclass, object_doubt
from smellscan.absence.computed import computed_stores
from smellscan.absence.doubts import Doubt
from smellscan.absence.library_search import (
    is_assigned_in,
    package_of,
)
from smellscan.absence.modules import module_doubt
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import (
    Unresolved,
    source_twins,
)
from smellscan.program.program import Program
from smellscan.program.types.classes import (
    ancestry,
    known_ancestors,
    subclasses,
)
from smellscan.program.types.model import Atom, ClassValue, Function, Instance, Modelled, Super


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
    if type(atom) is Importable:
        return module_doubt(program, atom, name)
    if type(atom) is Function:
        return _function_doubt(program, atom, name)
    if type(atom) is Super:
        return _super_doubt(program, atom, name)
    if isinstance(atom, (Instance, ClassValue)):
        plain = type(atom)(atom.cls, (), atom.exact)
        # What is set on instances as data is no more on the class than it is a method.
        is_called = is_called or type(atom) is ClassValue
        return object_doubt(program, plain, name, is_called, tuple(() if atom.exact else nearby))
    return Doubt.UNREADABLE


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
    if has_open_metaclass(program, atom.cls):
        return Doubt.DYNAMIC
    if any(name in one.body.bindings for one in known_ancestors(program, atom.cls)[1:]):
        return Doubt.ELSEWHERE  # an override for another version, which only that one calls
    for subclass in subclasses(program, atom.cls):
        others = [
            one for one in ancestry(program, subclass) if one not in ancestry(program, atom.cls)
        ]
        if any(type(one) is Unresolved or name in one.body.bindings for one in others[1:]):
            return Doubt.SUBCLASS
    found = (
        class_doubt(program, one, name, True) for one in known_ancestors(program, atom.cls)[1:]
    )
    return next(filter(None, found), None)
