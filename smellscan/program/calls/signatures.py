"""Matches the arguments of a call to the parameters of a function."""

from collections.abc import Sequence

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.model import Parameter, ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

_POSITIONAL = (ParameterKind.POSITIONAL_ONLY, ParameterKind.ORDINARY)
NAMED = (ParameterKind.ORDINARY, ParameterKind.KEYWORD_ONLY)
VARIADIC = (ParameterKind.VAR_POSITIONAL, ParameterKind.VAR_KEYWORD)
_REQUIRABLE = (*_POSITIONAL, ParameterKind.KEYWORD_ONLY)


class Match(Struct):
    """Where each argument of a call goes. Its `Id`s are values of the caller's scope."""

    passed: list[tuple[int, Id]] = []  # parameter number, argument
    collected: list[Id] = []  # Keywords that land in `**kwargs`
    surplus: list[Id] = []  # positional arguments too many
    unexpected: list[Id] = []  # Keywords that no parameter takes
    repeated: list[Id] = []  # Keywords for one filled by position
    missing: list[int] = []  # required parameters certainly not given
    is_spread: bool = False  # `*args` or `**kwargs` may fill more

    @property
    def fits(self) -> bool:
        """Whether the call may bind."""
        return not (self.surplus or self.unexpected or self.repeated or self.missing)

    def argument(self, parameter: int) -> Id:
        """The argument for a parameter that is neither `*args` nor `**kwargs`; else NONE."""
        return next((argument for number, argument in self.passed if number == parameter), NONE)


def match_arguments(
    scope: Scope, call: v.Call, parameters: Sequence[Parameter], implicit: int = 0
) -> Match:
    """Bind a call in `scope`. `implicit` leading parameters are filled already, as `self` is."""
    match = Match()
    values = scope.values
    slots = [number for number, one in enumerate(parameters) if one.kind in _POSITIONAL]
    filled, free = set(slots[:implicit]), slots[implicit:]
    star = _number_of(parameters, ParameterKind.VAR_POSITIONAL)
    has_star = has_double_star = False
    for position, argument in enumerate(call.args):
        has_star = has_star or type(values[argument]) is v.Starred
        if has_star:
            break
        if position < len(free):
            filled.add(free[position])
            match.passed.append((free[position], argument))
        elif star is None:
            match.surplus.append(argument)
        else:
            match.passed.append((star, argument))
    for keyword_id, keyword in scope.each(call.keywords, v.Keyword):
        if keyword.name:
            _match_keyword(match, keyword_id, keyword, parameters, filled)
        else:
            has_double_star = True
    match.is_spread = has_star or has_double_star
    match.missing = [
        number
        for number, one in enumerate(parameters)
        if one.default == NONE
        and one.kind in _REQUIRABLE
        and number not in filled
        and not (has_star and one.kind in _POSITIONAL)
        and not (has_double_star and one.kind in NAMED)
    ]
    return match


def _match_keyword(
    match: Match,
    keyword_id: Id,
    keyword: v.Keyword,
    parameters: Sequence[Parameter],
    filled: set[int],
) -> None:
    for number, parameter in enumerate(parameters):
        if parameter.name == keyword.name and parameter.kind in NAMED:
            if number in filled:
                match.repeated.append(keyword_id)
            else:
                filled.add(number)
                match.passed.append((number, keyword.value))
            return
    double_star = _number_of(parameters, ParameterKind.VAR_KEYWORD)
    if double_star is None:
        match.unexpected.append(keyword_id)
    else:
        match.collected.append(keyword_id)
        match.passed.append((double_star, keyword.value))


def _number_of(parameters: Sequence[Parameter], kind: ParameterKind) -> int | None:
    return next((number for number, one in enumerate(parameters) if one.kind is kind), None)
