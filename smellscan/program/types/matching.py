"""Compares the type of an argument with a declared one: to pick overloads and solve generics."""

from smellscan.program.framework import models_in_use
from smellscan.program.names.imports import Importable
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import ANY, instance_of, solution_for, type_parameters
from smellscan.program.types.classes import ancestry, is_protocol, is_subclass, known_ancestors
from smellscan.program.types.makers import makers_among
from smellscan.program.types.model import (
    Atom,
    ClassValue,
    Function,
    Instance,
    NoneValue,
    Returning,
    Type,
    Unknown,
    Variable,
    Why,
    join,
    variables,
    without_literals,
    without_none,
)

Solution = dict[str, Type]
_PROMOTIONS = {
    "builtins.float": ("builtins.int", "builtins.bool"),
    "builtins.complex": ("builtins.int", "builtins.bool", "builtins.float"),
}
_NOT_PROTOCOL_MEMBERS = ("__slots__", "__class_getitem__", "__init__")


def accepts(program: Program, declared: Type, actual: Type) -> bool | None:
    """Whether every alternative of `actual` fits (True), none does (False), or that is in doubt."""
    verdicts = set()
    for atom in actual:
        each = [_accepts(program, wanted, atom) for wanted in declared]
        verdicts.add(True if True in each else None if None in each else False)
    return verdicts.pop() if len(verdicts) == 1 else None


def solve(program: Program, declared: Type, actual: Type, solution: Solution) -> None:
    """Add to `solution` what an argument shows about the type variables of its parameter."""
    bare = [atom for atom in declared if type(atom) is Variable]
    shaped = [atom for atom in declared if type(atom) is not Variable]
    for atom in without_none(actual) if shaped else actual:
        atom = _as_iterator(program, declared, atom)
        fitting = next((one for one in shaped if _accepts(program, one, atom)), None)
        if isinstance(fitting, (Instance, ClassValue, Returning)):
            _solve_shaped(program, fitting, atom, solution)
        elif bare and not any(variables(tuple(shaped))):
            _add(solution, bare[0].name, without_literals((atom,)))
        elif fitting is None:
            _give_up(declared, atom, solution)


def _as_iterator(program: Program, wanted: Type, atom: Atom) -> Atom:
    """Where any iterable will do, a framework's object stands for what it yields."""
    if type(atom) is not Instance or atom.cls.module.name == "builtins":
        return atom
    if any(type(form) is Instance and form.cls.name == "Iterable" for form in wanted):
        for maker in makers_among(models_in_use(program)):
            if element := maker.element(program, atom):
                return instance_of(program, "typing.Iterator", element)[0]
    return atom


def _solve_shaped(
    program: Program, wanted: Instance | ClassValue | Returning, atom: Atom, solution: Solution
) -> None:
    if type(wanted) is Returning:
        if type(atom) is Returning:
            solve(program, wanted.result, atom.result, solution)
        elif type(atom) is ClassValue:
            solve(program, wanted.result, (Instance(atom.cls),), solution)
        else:
            _give_up((wanted,), atom, solution)
    elif type(wanted) is ClassValue:
        if type(atom) is ClassValue and wanted.cls.full_name == "builtins.type" and wanted.args:
            solve(program, wanted.args[0], (Instance(atom.cls, atom.args),), solution)
    elif type(atom) is Instance and is_subclass(program, atom.cls, wanted.cls):
        for declared, actual in zip(wanted.args, _arguments(program, wanted, atom), strict=False):
            solve(program, declared, actual, solution)
    else:
        _give_up((wanted,), atom, solution)


def _arguments(program: Program, wanted: Instance, atom: Instance) -> list[Type]:
    """The atom's type arguments, as those of its ancestor `wanted`."""
    if wanted.fixed and atom.fixed and len(wanted.args) == len(atom.args):
        return list(atom.args)
    known = solution_for(program, atom, wanted.cls)
    names = type_parameters(program, wanted.cls) * (len(wanted.args) if wanted.fixed else 1)
    return [known.get(name, ANY) for name in names]


def _give_up(declared: Type, atom: Atom, solution: Solution) -> None:
    for name in variables(declared):
        _add(solution, name, (Unknown(atom.why if type(atom) is Unknown else Why.ANY),))


def _add(solution: Solution, name: str, type_: Type) -> None:
    solution[name] = join((solution.get(name, ()), type_))


def _accepts(program: Program, wanted: Atom, atom: Atom) -> bool | None:
    if isinstance(wanted, (Unknown, Variable)):
        return None  # a bound or a form that is not read may leave the call to a later overload
    if type(wanted) is Instance and wanted.cls.full_name == "builtins.object":
        return True
    if type(atom) is Unknown:
        return None
    if type(wanted) is NoneValue or type(atom) is NoneValue:
        return wanted == atom
    if type(wanted) is Returning:
        return isinstance(atom, (Function, Returning, ClassValue)) or None
    if type(wanted) is ClassValue:
        if type(atom) is not ClassValue:
            return None if type(atom) is Function else False
        is_any_class = wanted.cls.full_name == "builtins.type"
        return is_any_class or _derives(program, atom.cls, wanted.cls, exact=atom.exact)
    if type(wanted) is Instance and type(atom) is Instance:
        return _accepts_instance(program, wanted, atom)
    return False if type(atom) is Importable else None


def _accepts_instance(program: Program, wanted: Instance, atom: Instance) -> bool | None:
    if wanted.literal is not None and atom.cls is wanted.cls:
        return None if atom.literal is None else atom.literal == wanted.literal
    if atom.cls.full_name in _PROMOTIONS.get(wanted.cls.full_name, ()):
        return True
    derives = _derives(program, atom.cls, wanted.cls, exact=atom.exact)
    if not derives:
        return (
            _has_shape(program, atom, wanted.cls) if is_protocol(program, wanted.cls) else derives
        )
    verdicts = [
        accepts(program, declared, actual)
        for declared, actual in zip(wanted.args, _arguments(program, wanted, atom), strict=False)
        if not any(variables(declared))
    ]
    is_as_long = atom.fixed and len(atom.args) == len(wanted.args)
    if wanted.fixed and not is_as_long and not any(variables((wanted,))):
        verdicts.append(None)  # numpy tells its overloads apart by the length of a shape
    return False if False in verdicts else None if None in verdicts else True


def _derives(program: Program, cls: Scope, base: Scope, *, exact: bool) -> bool | None:
    if is_subclass(program, cls, base):
        return True
    is_readable = all(isinstance(one, Scope) for one in ancestry(program, cls))
    return False if is_readable and (exact or not is_subclass(program, base, cls)) else None


def _has_shape(program: Program, atom: Instance, protocol: Scope) -> bool | None:
    """A class that lacks a protocol's members fails it; the types of members are not compared."""
    ancestors = known_ancestors(program, atom.cls)
    for one in known_ancestors(program, protocol)[:-1]:
        for child in one.children:
            if child.name not in _NOT_PROTOCOL_MEMBERS and not any(
                child.name in ancestor.body.bindings for ancestor in ancestors
            ):
                return False if all(ancestor.module.is_stub for ancestor in ancestors) else None
    return None
