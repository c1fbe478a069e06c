"""What a framework tells the resolver about the classes that it builds from their bodies."""

from collections.abc import Collection, Iterable

from smellscan.facts.values import Id
from smellscan.program.framework import Model, models_of
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import Instance, Type


class ClassMaker(Model):
    """A framework whose metaclass and base classes give members to the classes below them."""

    roots: tuple[str, ...] = ()  # the bases and metaclasses whose hooks it answers for
    takes_any_attribute = True  # else its instances refuse a name that the class does not declare

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """Whether it may give a name, which no class body shows, to a class below a root."""
        raise NotImplementedError

    def made_base(self, program: Program, scope: Scope, call_id: Id) -> Scope | None:
        """The class that stands for a base which a call makes."""
        return None

    def element(self, program: Program, iterable: Instance) -> Type | None:
        """What one of its objects yields, where its class does not declare that."""
        return None

    def held_value(self, program: Program, declared: Type) -> Type:
        """What reading a field gives, where that is not what its declaration says."""
        return declared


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
