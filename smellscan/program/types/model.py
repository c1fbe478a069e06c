"""What is known of a value: a Type is the alternatives that it may be, and empty if it is never."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, ClassVar, Protocol, final

from msgspec import Struct
from msgspec.structs import replace

from smellscan.program.names.imports import Importable
from smellscan.program.store.scope import Scope

if TYPE_CHECKING:
    from smellscan.facts.values import Call, Id
    from smellscan.program.program import Program
    from smellscan.program.store.tracking import Tracker

_MAX_ALTERNATIVES = 12


class Why(StrEnum):
    """Why a type is not known, in the words that `--stats` prints."""

    PARAMETER = "parameter without an annotation"
    ANY = "declared as Any, or as a type variable"
    NOT_INSTALLED = "from a module that is not installed or cannot be read"
    NO_RETURN_TYPE = "result of a function whose return type could not be worked out"
    ELEMENT = "element of a container of unknown content"
    DECORATED = "changed by a decorator"
    DYNAMIC = "supplied by __getattr__, a descriptor or a metaclass"
    UNREADABLE_BASE = "class with a base that cannot be read"
    MISSING = "member that its class does not show"
    NARROWED = "narrowed by a test that was not understood"
    RECURSIVE = "defined in terms of itself"
    REPLACED = "assigned from outside its class"
    NONE = "only ever seen to be None"
    OTHER = "expression that is not modelled"


@final
class Unknown(Struct, frozen=True):
    """Anything. `name` traces it to an unreadable import: "redis.Redis.get", calls left out."""

    why: Why
    name: str = ""


@final
class NoneValue(Struct, frozen=True):
    """None."""


@final
class Instance(Struct, frozen=True, cache_hash=True):
    """An instance of a class or, unless `exact`, of a subclass."""

    cls: Scope
    args: tuple[Type, ...] = ()
    exact: bool = False
    literal: str | bytes | int | None = None
    fixed: bool = False  # a tuple whose `args` are its items
    is_self: bool = False  # a method's own first parameter


@final
class ClassValue(Struct, frozen=True, cache_hash=True):
    """A class itself or, unless `exact`, a subclass."""

    cls: Scope
    args: tuple[Type, ...] = ()
    exact: bool = True
    is_self: bool = False


@final
class Function(Struct, frozen=True, cache_hash=True):
    """A function or lambda, its overloads first and any implementation last."""

    scopes: tuple[Scope, ...]
    receiver: Instance | ClassValue | None = None  # what it was read from
    is_bound: bool = False  # the receiver fills the first parameter
    keeps_signature: bool = True  # no decorator may have changed what it accepts
    keeps_result: bool = True  # nor what it returns


@final
class Returning(Struct, frozen=True):
    """Some callable, of which only the result is known."""

    result: Type


@final
class Super(Struct, frozen=True):
    """`super()` in a method of `cls`."""

    cls: Scope
    receiver: Instance | ClassValue


@final
class Variable(Struct, frozen=True):
    """A type variable, or "Self". Only annotations hold these; values never do."""

    name: str
    bound: Type = ()  # what it is at least, where nothing solves it


class Arguments(Protocol):
    """The arguments of one call, each evaluated when asked for."""

    @property
    def written(self) -> tuple[Scope, Call] | None:
        """The call, unless an operator implies it."""

    def given(self, position: int | None, name: str = "") -> Type | None:
        """The type of the argument passed by that keyword or at that position, if there is one."""


class Modelled(Struct, frozen=True):
    """An object whose members come from data, not from a class. See `types.models`."""

    package: ClassVar[str]  # the library whose data it is

    def describe(self) -> str:
        """What it is, in a few words: "the s3 client"."""
        raise NotImplementedError

    def member_names(self, program: Program) -> Iterable[str]:
        """Its attributes, from which to suggest the nearest."""
        return ()

    def member(self, program: Program, name: str) -> Type | None:
        """The type of an attribute; None if it is proven absent."""
        raise NotImplementedError

    def element(self, program: Program) -> Type:
        """What a loop over it draws."""
        return unknown(Why.OTHER)

    def call(self, program: Program, arguments: Arguments) -> Type:
        """The result of calling it."""
        return unknown(Why.OTHER)


Atom = (
    Unknown
    | NoneValue
    | Instance
    | ClassValue
    | Function
    | Returning
    | Super
    | Variable
    | Modelled
    | Importable
)
Type = tuple[Atom, ...]
NONE_TYPE: Type = (NoneValue(),)
SELF = "Self"


class Evaluator(Protocol):
    """Gives the type of a value. See `types.inference`."""

    program: Program
    tracker: Tracker
    doubts_annotations: bool
    depth: int  # how many suppositions it is nested in

    @property
    def root(self) -> Evaluator:
        """The evaluator without suppositions, whose answers can be remembered."""

    @property
    def plain(self) -> Evaluator | None:
        """The evaluator with which it finds callers, if it looks at them."""

    def type_of(self, scope: Scope, value_id: Id) -> Type:
        """The type of a value."""

    def supposing(self, scope: Scope, given: dict[Id, Type]) -> Evaluator:
        """An evaluator in which some values of one scope have given types."""


def unknown(why: Why, name: str = "") -> Type:
    """A type of which nothing is known."""
    return (Unknown(why, name),)


def is_known(type_: Type) -> bool:
    """Whether every alternative is known."""
    return Unknown not in map(type, type_)


def without_none(type_: Type) -> Type:
    """The alternatives other than None."""
    if NoneValue not in map(type, type_):
        return type_
    return tuple([atom for atom in type_ if type(atom) is not NoneValue])


def join(types: Iterable[Type]) -> Type:
    """Any of several types."""
    every = [atom for type_ in types for atom in type_]
    if len(every) < 2:
        return tuple(every)
    atoms = dict.fromkeys(every)
    if len(atoms) > _MAX_ALTERNATIVES:
        atoms = dict.fromkeys(without_literals(tuple(atoms)))
    return tuple(atoms) if len(atoms) <= _MAX_ALTERNATIVES else unknown(Why.OTHER)


def outranking(declared: Type, observed: Type) -> Type:
    """What is observed, where that is certain and of other classes than declared; else both."""
    seen = without_none(observed)
    classes = [atom.cls for atom in seen if type(atom) is Instance and atom.exact]
    is_open = any(type(one) is not Instance or one.args for one in without_none(declared))
    is_certain = bool(seen) and len(classes) == len(seen) and not is_open
    return observed if is_certain else join((declared, observed))


def union(types: Iterable[Type]) -> Type:
    """Any of several declared types. Unlike `join`, it keeps every literal, however many."""
    return tuple(dict.fromkeys([atom for type_ in types for atom in type_]))


def without_literals(type_: Type) -> Type:
    """The same classes, with any value."""
    return tuple(
        dict.fromkeys(
            replace(atom, literal=None) if type(atom) is Instance else atom for atom in type_
        )
    )


def substitute(type_: Type, solution: Mapping[str, Type]) -> Type:
    """Fill in type variables; those without a solution become their bound, or unknown."""
    if len(type_) == 1 and type(type_[0]) is Instance and not type_[0].args:
        return type_
    return union(_substituted(atom, solution) for atom in type_)


def class_of(builtin_type: Scope, instances: Type) -> Type:
    """`type[instances]`. For a type variable it stays `type`, with that as its argument."""
    classes: list[Atom] = []
    for atom in instances:
        if type(atom) is Instance:
            classes.append(ClassValue(atom.cls, atom.args, exact=False))
        elif type(atom) is Variable:
            classes.append(ClassValue(builtin_type, ((atom,),), exact=False))
        else:
            classes.append(atom if type(atom) is Unknown else Unknown(Why.ANY))
    return tuple(classes)


def variables(type_: Type) -> Iterator[str]:
    """The type variables in a type, in order, with repeats."""
    for atom in type_:
        if type(atom) is Variable:
            yield atom.name
        elif isinstance(atom, (Instance, ClassValue)):
            for argument in atom.args:
                yield from variables(argument)
        elif type(atom) is Returning:
            yield from variables(atom.result)


def _substituted(atom: Atom, solution: Mapping[str, Type]) -> Type:
    if type(atom) is Variable:
        return solution.get(atom.name) or atom.bound or unknown(Why.ANY)
    if type(atom) is ClassValue and atom.args and atom.cls.full_name == "builtins.type":
        return class_of(atom.cls, substitute(atom.args[0], solution))
    if isinstance(atom, (Instance, ClassValue)) and atom.args:
        return (replace(atom, args=tuple(substitute(one, solution) for one in atom.args)),)
    if type(atom) is Returning:
        return (Returning(substitute(atom.result, solution)),)
    return (atom,)
