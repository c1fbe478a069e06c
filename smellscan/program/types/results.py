"""What calling a function gives: from its overloads and annotation, or else from its body."""

from collections.abc import Sequence

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.actuals import Actuals, ImpliedArguments
from smellscan.program.types.annotations import (
    ANY,
    annotation_type,
    instance_of,
    says_nothing,
    solution_for,
)
from smellscan.program.types.classes import (
    known_ancestors,
    unsubscripted,
)
from smellscan.program.types.matching import Solution, accepts, solve
from smellscan.program.types.model import (
    SELF,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Returning,
    Type,
    Unknown,
    Variable,
    Why,
    join,
    substitute,
    unknown,
    variables,
    without_literals,
)
from smellscan.program.types.models import is_modelled, modelled_result
from smellscan.program.types.returns import (
    NOT_WORKED_OUT,
    carried_arguments,
    returned_closure,
    returned_text,
    undeclared_result,
)
from smellscan.program.types.second_opinion import with_second_opinion

COROUTINE = "types.CoroutineType"
FROM_FACTORY = "<factory>"  # starts the name of an Unknown that a caller's own factory may make
_FACTORY = regex(r"^parser$|(?:^|_)(?:factory|class|cls)_?$")
_CONTAINERS = ("builtins.dict", "builtins.list")  # their overloads tell no literals apart
_MANAGERS = {
    "contextmanager": "contextlib._GeneratorContextManager",
    "asynccontextmanager": "contextlib._AsyncGeneratorContextManager",
}


def function_result(evaluator: Evaluator, function: Function, actuals: Actuals) -> Type:
    """The type of a call."""
    last = function.scopes[-1]
    is_fixed = last.module.is_stub and function.keeps_result and not evaluator.doubts_annotations
    if is_fixed and (fixed := _fixed_result(evaluator.program, function.scopes)):
        return fixed
    if not last.module.in_project:
        modelled = modelled_result(evaluator, function, actuals)
        if modelled is not None:
            return modelled
    if not function.keeps_result:
        return unknown(Why.DECORATED)
    if len(function.scopes) == 1:
        return _result_of_any(evaluator, function.scopes, function, actuals)
    chosen: Sequence[Scope] = _same_for_all(evaluator.program, function.scopes)
    is_common = not chosen and last.owner and last.owner.full_name in _CONTAINERS
    if is_common and (types := actuals.by_position()):
        return _container_result(evaluator.root, function, tuple(map(without_literals, types)))
    chosen = chosen or applicable(evaluator.program, function, actuals)
    return _result_of_any(evaluator, chosen, function, actuals)


@query(on_cycle=())
def _fixed_result(program: Program, scopes: tuple[Scope, ...]) -> Type:
    """What a library's stub declares for every call, as of `len` or `log.info`; else empty."""
    if scopes[-1].module.in_project or is_modelled(program, scopes[-1]):
        return ()
    chosen = scopes if len(scopes) == 1 else _same_for_all(program, scopes)
    declared = declared_result(program, chosen[0]) if chosen else None
    if (
        not declared
        or declared == ANY
        or any(variables(declared))
        or Returning in map(type, declared)
    ):
        return ()
    return _delivered(program, chosen[0], substitute(_without_made_classes(declared), {}))


@query(on_cycle=NOT_WORKED_OUT)
def _container_result(evaluator: Evaluator, function: Function, types: tuple[Type, ...]) -> Type:
    """`row.get("id")` and its like come to a few combinations of types, again and again."""
    actuals = ImpliedArguments(*types)
    chosen = applicable(evaluator.program, function, actuals)
    return _result_of_any(evaluator, chosen, function, actuals)


def _result_of_any(
    evaluator: Evaluator, chosen: Sequence[Scope], function: Function, actuals: Actuals
) -> Type:
    if evaluator.doubts_annotations and _is_given_factory(chosen, function, actuals):
        made = Unknown(Why.OTHER, FROM_FACTORY)
        return (*join(_result(evaluator, one, function, actuals) for one in chosen), made)
    if len(chosen) == 1:
        return _result(evaluator, chosen[0], function, actuals)
    return join(_result(evaluator, one, function, actuals) for one in chosen) or NOT_WORKED_OUT


def _is_given_factory(scopes: Sequence[Scope], function: Function, actuals: Actuals) -> bool:
    """Whether a library is told what to build its result with, which its annotation ignores."""
    return any(
        _FACTORY.search(one.header.parameters[number].name)
        for one in scopes
        if not one.module.in_project
        for number, _ in actuals.match(one.header.parameters, function.is_bound).passed
    )


@query(on_cycle=())
def _same_for_all(program: Program, scopes: tuple[Scope, ...]) -> tuple[Scope, ...]:
    """One overload, if all declare the same plain result, so that arguments need no look."""
    first, *others = overloads(Function(scopes))
    # Each annotation that is read may be a library's file to parse, so a plain difference ends it.
    if len({(_result_name(one), one.header.is_async) for one in (first, *others)}) > 1:
        return ()
    result = declared_result(program, first)
    is_plain = result is not None and not any(variables(result))
    return (
        (first,) if is_plain and all(declared_result(program, o) == result for o in others) else ()
    )


def _result_name(function: Scope) -> str:
    return function.outer.last_name(unsubscripted(function.outer, function.header.returns))


def overloads(function: Function) -> Sequence[Scope]:
    """The signatures that a function declares."""
    scopes = function.scopes
    return [one for one in scopes if "overload" in one.decorator_names] or scopes


def applicable(program: Program, function: Function, actuals: Actuals) -> Sequence[Scope]:
    """The overloads that a call may use: up to the first that certainly fits."""
    if len(function.scopes) == 1:
        return function.scopes
    chosen = []
    for one in overloads(function):
        verdict = fits(program, one, function, actuals)
        if verdict is not False:
            chosen.append(one)
        if verdict:
            break
    return chosen


def fits(program: Program, overload: Scope, function: Function, actuals: Actuals) -> bool | None:
    """Whether a call's arguments fit a signature, by number, name and type; None if in doubt."""
    parameters = overload.header.parameters
    match = actuals.match(parameters, function.is_bound)
    if not match.fits:
        return False
    verdict: bool | None = None if match.is_spread else True
    pairs = [(number, actuals.type(argument)) for number, argument in match.passed]
    if function.is_bound and function.receiver and parameters and overload.name != "__init__":
        pairs.append((0, (function.receiver,)))
    for number, actual in pairs:
        annotation = parameters[number].annotation
        if annotation != NONE:
            declared = annotation_type(program, overload.outer, annotation)
            if overload.owner and declared == (Variable(SELF),):
                declared = (Instance(overload.owner),)
            fit = accepts(program, declared, actual)
            if fit is False:
                return False
            verdict = verdict and fit
    return verdict


def solved(
    program: Program, scope: Scope, function: Function, actuals: Actuals, wanted: set[str]
) -> Solution:
    """What a call shows about some of the type variables in a signature."""
    solution: Solution = {}
    receiver, parameters = function.receiver, scope.header.parameters
    if receiver and scope.owner:
        solution = solution_for(program, receiver, scope.owner)
        is_instance = type(receiver) is Instance
        solution[SELF] = (receiver if is_instance else Instance(receiver.cls, receiver.args),)
    wanted = wanted - solution.keys()
    if not wanted:
        return solution
    match = actuals.match(parameters, function.is_bound)
    passed = [(0, NONE)] * (function.is_bound and bool(parameters)) + match.passed
    found: Solution = dict.fromkeys(wanted, ANY) if match.is_spread else {}
    for number, argument in passed:
        annotation = parameters[number].annotation
        declared = annotation_type(program, scope.outer, annotation) if annotation != NONE else ()
        if not wanted.isdisjoint(variables(declared)):
            own: Type = (receiver,) if receiver else ANY
            solve(program, declared, own if argument == NONE else actuals.type(argument), found)
    return found | solution


def declared_result(program: Program, scope: Scope) -> Type | None:
    """A function's return annotation, as a type."""
    annotation = scope.header.returns
    return None if annotation == NONE else annotation_type(program, scope.outer, annotation)


def is_coroutine_function(scope: Scope) -> bool:
    """Whether calling it, decorators aside, gives a coroutine."""
    if not scope.header.is_async or "asynccontextmanager" in scope.decorator_names:
        return False
    return not scope.body.yields


def _result(evaluator: Evaluator, scope: Scope, function: Function, actuals: Actuals) -> Type:
    program = evaluator.program
    declared = declared_result(program, scope)
    is_doubted = evaluator.doubts_annotations and scope.module.in_project
    if declared is None or declared == ANY or is_doubted or _is_vague(scope, declared):
        result = undeclared_result(evaluator, scope, function, actuals, declared is None)
        is_from_source = declared is None and not scope.module.in_project
        if is_from_source and result != (function.receiver,):
            result = with_second_opinion(evaluator, scope, result)
    elif constants := returned_text(evaluator, scope, function, declared):
        result = constants
    elif closure := returned_closure(evaluator, scope, declared):
        result = closure
    elif carried := carried_arguments(evaluator, scope, function, actuals, declared):
        result = carried
    else:
        wanted = set(variables(declared))
        solution = solved(program, scope, function, actuals, wanted) if wanted else {}
        result = substitute(_without_made_classes(declared), solution)
        if evaluator.doubts_annotations:
            result = join((result, _other_back_ends(program, scope, result)))
    return _delivered(program, scope, result)


def _delivered(program: Program, scope: Scope, result: Type) -> Type:
    """A result, in the context manager or the coroutine that a call gives for it."""
    for decorator in scope.decorator_names:
        if decorator in _MANAGERS:
            items = join(
                one.args[0] if type(one) is Instance and one.args else ANY for one in result
            )
            return instance_of(program, _MANAGERS[decorator], items)
    if is_coroutine_function(scope):
        return instance_of(program, COROUTINE, ANY, ANY, result, exact=True)
    return result


def _is_vague(function: Scope, declared: Type) -> bool:
    return function.module.in_project and says_nothing(declared)


def _other_back_ends(program: Program, function: Scope, declared: Type) -> Type:
    """A library that looks its result up in a registry may name just one kind of the family."""
    returns = function.body.returns
    if not returns or not all(function.get(one, v.Subscript) for one in returns):
        return ()
    classes = [atom.cls for atom in declared if type(atom) is Instance]
    families = (known_ancestors(program, cls)[1:] for cls in classes)
    return tuple(Instance(base) for bases in families for base in bases if not base.module.is_stub)


def _without_made_classes(declared: Type) -> Type:
    """A function that returns `type[X]` has often just made a subclass, as `namedtuple` does."""
    return tuple(
        Unknown(Why.DYNAMIC) if type(atom) is ClassValue and not atom.args else atom
        for atom in declared
    )
