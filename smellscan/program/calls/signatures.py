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
    slots = 0  # the positional parameters come first
    for one in parameters:
        if one.kind not in _POSITIONAL:
            break
        slots += 1
    position = min(implicit, slots)
    has_star = has_double_star = False
    for argument in call.args:
        if has_star := type(values[argument]) is v.Starred:
            break
        if position < slots:
            match.passed.append((position, argument))
            position += 1
        elif slots < len(parameters) and parameters[slots].kind is ParameterKind.VAR_POSITIONAL:
            match.passed.append((slots, argument))
        else:
            match.surplus.append(argument)
    filled = set(range(position))
    for keyword_id, keyword in scope.each(call.keywords, v.Keyword) if call.keywords else ():
        if keyword.name:
            _match_keyword(match, keyword_id, keyword, parameters, filled)
        else:
            has_double_star = True
    match.is_spread = has_star or has_double_star
    if len(filled) < len(parameters):
        match.missing = [
            number
            for number, one in enumerate(parameters)
            if one.default == NONE
            and number not in filled
            and one.kind in _REQUIRABLE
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
    if parameters and parameters[-1].kind is ParameterKind.VAR_KEYWORD:
        match.collected.append(keyword_id)
        match.passed.append((len(parameters) - 1, keyword.value))
    else:
        match.unexpected.append(keyword_id)
