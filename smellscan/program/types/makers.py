"""What a framework tells the resolver about the classes that it builds from their bodies."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from smellscan.facts.model import Parameter
from smellscan.facts.values import Id
from smellscan.program.framework import Model, models_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import Instance, Type


class Constructor(Struct, frozen=True):
    """What a framework's `__init__` accepts for one class."""

    maker: str  # the framework's name
    parameters: list[Parameter]
    own_keywords: frozenset[str]  # those that it takes for itself
    drops_unknown: bool  # it ignores other keywords rather than refusing them
    raises: tuple[str, ...] = ()
    takes_attributes: bool = False  # also any keyword that is an attribute of the class


class IdleSetting(Struct, frozen=True):
    """A key in a class's configuration that the installed version does not act on."""

    package: str
    name: str
    scope: Scope
    place: Id
    replacement: str


class ClassMaker(Model):
    """A framework whose metaclass and base classes give members to the classes below them."""

    roots: tuple[str, ...] = ()  # the bases and metaclasses whose hooks it answers for
    takes_any_attribute = True  # else its instances refuse a name that the class does not declare
    is_schema = False  # its library gives its classes, and their instances, only what they declare
    validates = False  # a field holds what it declares, whatever the constructor was given
    field_takers: tuple[str, ...] = ()  # the full names of the roots that `constructor` speaks for

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """Whether it may give a name, which no class body shows, to a class below a root."""
        raise NotImplementedError

    def constructor(self, program: Program, own: list[Scope], owner: Scope) -> Constructor | None:
        """What the `__init__` of `owner` accepts for the classes below it, nearest first."""
        return None

    def validates_plainly(self, program: Program, cls: Scope) -> bool:
        """Whether no hook or setting widens what a class is made from: itself, or its fields."""
        return False

    def validated_type(self, program: Program, cls: Scope, name: str) -> Type:
        """The type that the constructor holds a keyword to, by the framework's default rules."""
        return ()

    def refuses_store(self, program: Program, instance: Instance, name: str) -> bool:
        """Whether assigning an attribute is sure to raise."""
        return False

    def idle_settings(self, program: Program, cls: Scope) -> Iterable[IdleSetting]:
        """What a class's own body configures to no effect."""
        return ()

    def is_meant_as_field(self, program: Program, cls: Scope, name: str | None) -> bool:
        """Whether a store on an instance is aimed at a field, and so is no witness for a read.

        None stands for a name that is computed.
        """
        return False

    def made_bases(self, program: Program, scope: Scope, value_id: Id) -> tuple[Scope, ...]:
        """The classes that stand for a base which a call makes, or which an object holds."""
        return ()

    def element(self, program: Program, iterable: Instance) -> Type | None:
        """What one of its objects yields, where its class does not declare that."""
        return None


def makers_among(models: Iterable[Model]) -> list[ClassMaker]:
    """Those of some models that build classes."""
    return [model for model in models if isinstance(model, ClassMaker)]


def maker_with_root(program: Program, names: Collection[str]) -> ClassMaker | None:
    """The framework that answers for one of some classes, given by their public names."""
    for package in sorted({name.partition(".")[0] for name in names}):
        for maker in makers_among(models_of(program, package)):
            if any(root in names for root in maker.roots):
                return maker
    return None
