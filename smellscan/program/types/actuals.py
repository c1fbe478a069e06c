"""The arguments of a call, whether it is written out or implied by an operator."""

from collections.abc import Sequence

from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.signatures import Match, match_arguments
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import Evaluator, Type


class WrittenArguments:
    """Those of a call in the source."""

    def __init__(self, evaluator: Evaluator, scope: Scope, call: v.Call) -> None:
        self._evaluator = evaluator
        self._scope = scope
        self._call = call
        self.written = (scope, call)
        self.count = len(call.args) + len(call.keywords)

    def match(self, parameters: Sequence[Parameter], implicit: int) -> Match:
        """Where each goes."""
        return match_arguments(self._scope, self._call, parameters, implicit)

    def type(self, argument: Id) -> Type:
        """The type of an argument in a Match."""
        return self._evaluator.type_of(self._scope, argument)

    def given(self, position: int | None, name: str = "") -> Type | None:
        """The type of the argument passed by that keyword or at that position, if there is one."""
        argument = self._scope.argument(self._call, position, name)
        return None if argument == NONE else self.type(argument)

    def by_position(self) -> Sequence[Type]:
        """The type of each, if all are plainly positional; else empty."""
        call = self._call
        is_plain = not call.keywords and not any(self._scope.each(call.args, v.Starred))
        return [self.type(one) for one in call.args] if is_plain else ()


class ImpliedArguments:
    """Positional arguments, known only by their types."""

    written = None

    def __init__(self, *types: Type) -> None:
        self._types = types
        self.count = len(types)

    def match(self, parameters: Sequence[Parameter], implicit: int) -> Match:
        """Where each goes."""
        slots = [n for n, one in enumerate(parameters) if one.kind <= ParameterKind.ORDINARY]
        free = slots[implicit:]
        has_star = any(one.kind is ParameterKind.VAR_POSITIONAL for one in parameters)
        return Match(
            passed=list(zip(free, range(self.count), strict=False)),
            surplus=[] if has_star else list(range(len(free), self.count)),
            missing=[n for n in free[self.count :] if parameters[n].default == NONE],
        )

    def type(self, argument: Id) -> Type:
        """The type of an argument in a Match."""
        return self._types[argument]

    def given(self, position: int | None, name: str = "") -> Type | None:
        """The type of the argument at a position, if there is one."""
        return self._types[position] if position is not None and position < self.count else None

    def by_position(self) -> Sequence[Type]:
        """The type of each."""
        return self._types


Actuals = WrittenArguments | ImpliedArguments
NO_ARGUMENTS = ImpliedArguments()
