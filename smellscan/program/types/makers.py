"""What a framework tells the resolver about the classes that it builds from their bodies."""

from smellscan.facts.values import Id
from smellscan.program.framework import Framework
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import Arguments, Type


class ClassMaker(Framework):
    """A framework whose metaclass and base classes give members to the classes below them."""

    roots: tuple[str, ...] = ()  # the bases and metaclasses whose hooks it answers for
    takes_any_attribute = True  # else its instances refuse a name that the class does not declare

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """Whether it may give a name, which no class body shows, to a class below a root."""
        raise NotImplementedError

    def made_base(self, program: Program, scope: Scope, call_id: Id) -> Scope | None:
        """The class that stands for a base which a call makes."""
        return None

    def held_value(self, program: Program, declared: Type) -> Type:
        """What reading a field gives, where that is not what its declaration says."""
        return declared

    def result(self, program: Program, function: Scope, arguments: Arguments) -> Type | None:
        """What a function of its own package returns, where its source does not say."""
        return None


def class_makers(program: Program) -> list[ClassMaker]:
    """Those among the frameworks."""
    return [one for one in program.frameworks if isinstance(one, ClassMaker)]
