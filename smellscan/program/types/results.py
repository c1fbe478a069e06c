"""What calling a function gives: from its overloads and annotation, or else from its body."""

from collections.abc import Sequence

from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.framework import models_of
from smellscan.program.names.resolution import defined_scopes, own_symbols, source_twins
from smellscan.program.names.version_tests import is_live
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
    ancestor_names,
    is_subclass,
    known_ancestors,
    subclasses,
    unsubscripted,
)
from smellscan.program.types.flags import flag_of, is_ruled_out
from smellscan.program.types.matching import Solution, accepts, solve
from smellscan.program.types.model import (
    NONE_TYPE,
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
    is_known,
    join,
    substitute,
    unknown,
    variables,
    without_literals,
)
from smellscan.program.types.models import modelled_result
from smellscan.program.types.second_opinion import with_second_opinion

COROUTINE = "types.CoroutineType"
FROM_FACTORY = "<factory>"  # starts the name of an Unknown that a caller's own factory may make
_FACTORY = regex(r"^parser$|(?:^|_)(?:factory|class|cls)_?$")
_NOT_WORKED_OUT = unknown(Why.NO_RETURN_TYPE)
_CONTAINERS = ("builtins.dict", "builtins.list")  # their overloads tell no literals apart
_MAX_SUPPOSITIONS = 3
_MAX_OVERRIDES = 6
_MANAGERS = {
    "contextmanager": "contextlib._GeneratorContextManager",
    "asynccontextmanager": "contextlib._AsyncGeneratorContextManager",
}


def function_result(evaluator: Evaluator, function: Function, actuals: Actuals) -> Type:
    """The type of a call."""
    last = function.scopes[-1]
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


@query(on_cycle=_NOT_WORKED_OUT)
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
    return join(_result(evaluator, one, function, actuals) for one in chosen) or _NOT_WORKED_OUT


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
        result = _undeclared(evaluator, scope, function, actuals, declared is None)
        is_from_source = declared is None and not scope.module.in_project
        if is_from_source and result != (function.receiver,):
            result = with_second_opinion(evaluator, scope, result)
    elif constants := _returned_text(evaluator, scope, function, declared):
        result = constants
    elif closure := _returned_closure(evaluator, scope, declared):
        result = closure
    elif carried := _carried_arguments(evaluator, scope, function, actuals, declared):
        result = carried
    else:
        wanted = set(variables(declared))
        solution = solved(program, scope, function, actuals, wanted) if wanted else {}
        result = substitute(_without_made_classes(declared), solution)
        if evaluator.doubts_annotations:
            result = join((result, _other_back_ends(program, scope, result)))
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


def _returned_text(evaluator: Evaluator, scope: Scope, function: Function, declared: Type) -> Type:
    """The strings that a project's method, declared to give `str`, always returns."""
    first, receiver = declared[0] if len(declared) == 1 else None, function.receiver
    is_text = type(first) is Instance and first.cls.full_name == "builtins.str"
    if not (is_text and scope.module.in_project):
        return ()
    if len(scope.header.parameters) > function.is_bound or len(scope.body.statements) != 1:
        return ()
    text = scope.get(scope.body.returns[0], v.Const) if scope.body.returns else None
    if text is None or not isinstance(text.value, str):
        return ()
    below = subclasses(evaluator.program, receiver.cls) if receiver and not receiver.exact else ()
    is_overridden = any(scope.name in one.body.bindings for one in below)
    return () if is_overridden else evaluator.root.type_of(scope, scope.body.returns[0])


def _returned_closure(evaluator: Evaluator, scope: Scope, declared: Type) -> Type:
    """The nested function that one declared to give a plain Callable returns."""
    if len(declared) != 1 or type(declared[0]) is not Returning or any(variables(declared)):
        return ()
    returns = [scope.origin(one) for one in scope.body.returns]
    if len(returns) != 1 or scope.get(returns[0], v.Defined) is None:
        return ()
    return evaluator.root.type_of(scope, returns[0])


def _carried_arguments(
    evaluator: Evaluator, scope: Scope, function: Function, actuals: Actuals, declared: Type
) -> Type:
    """A project's `-> Query` leaves out what a framework's class is of, which the body shows."""
    bare = declared[0] if len(declared) == 1 and scope.module.in_project else None
    if type(bare) is not Instance or bare.cls.module.in_project or any(map(is_known, bare.args)):
        return ()
    program = evaluator.program
    if evaluator.depth >= _MAX_SUPPOSITIONS or not any(
        not ancestor_names(program, bare.cls).isdisjoint(model.carriers)
        for model in models_of(program, bare.cls.module.name.partition(".")[0])
    ):
        return ()
    if given := _given(evaluator, scope, function, actuals):
        found = _supposed_result(evaluator.root, scope, given, evaluator.depth + 1)
    else:
        found = _general_result(evaluator.root, scope)
    is_carried = all(
        type(atom) is Instance and atom.args and is_subclass(program, atom.cls, bare.cls)
        for atom in found
    )
    return found if is_carried else ()


def _without_made_classes(declared: Type) -> Type:
    """A function that returns `type[X]` has often just made a subclass, as `namedtuple` does."""
    return tuple(
        Unknown(Why.DYNAMIC) if type(atom) is ClassValue and not atom.args else atom
        for atom in declared
    )


def _undeclared(
    evaluator: Evaluator, scope: Scope, function: Function, actuals: Actuals, is_bare: bool
) -> Type:
    program, receiver = evaluator.program, function.receiver
    if not scope.module.in_project and not is_bare:
        return ANY
    bodies = list(source_twins(program, scope)[-1:] if scope.module.is_stub else (scope,))
    if receiver and scope.owner:
        is_open = not receiver.exact and not scope.module.in_project
        if is_open or _may_wrap_methods(program, receiver.cls):
            returns_self = bodies and _returns_only_self(bodies[0])
            return (receiver,) if returns_self else _NOT_WORKED_OUT
    open_class = receiver.cls if receiver and scope.owner and not receiver.exact else None
    if receiver is None and scope.module.in_project and "staticmethod" in scope.decorator_names:
        open_class = scope.owner  # what it was read from is not kept
    for subclass in subclasses(program, open_class) if open_class else ():
        bodies += defined_scopes(own_symbols(program, subclass, scope.name))
    if not 0 < len(bodies) <= _MAX_OVERRIDES:
        return _NOT_WORKED_OUT
    return join(_from_body(evaluator, body, function, actuals) for body in bodies)


def _may_wrap_methods(program: Program, cls: Scope) -> bool:
    return any(
        hook.name == "__init_subclass__" and _hands_on_its_class(hook)
        for one in known_ancestors(program, cls)
        if "__init_subclass__" in one.body.bindings and "store:*" in one.module.facts.index
        for hook in one.children
        if not one.module.is_stub
    )


def _hands_on_its_class(hook: Scope) -> bool:
    """To `setattr`, a helper or a method of its own. `vars` only lets it read."""
    methods = (method.base for _, method in hook.each([c.func for _, c in hook.calls()], v.Attr))
    given = (a for _, call in hook.calls() if hook.path(call.func) != "vars" for a in call.args)
    return any(hook.method_of_self(value_id) for value_id in (*methods, *given))


def _returns_only_self(scope: Scope) -> bool:
    returns = scope.body.returns
    return bool(returns) and all(one != NONE and scope.method_of_self(one) for one in returns)


def _from_body(evaluator: Evaluator, scope: Scope, function: Function, actuals: Actuals) -> Type:
    if scope.kind == "class":
        return _NOT_WORKED_OUT
    result = _general_result(evaluator.root, scope)
    receiver = function.receiver if function.is_bound else None
    could_help = any(
        type(atom) is Unknown
        and (atom.why is Why.PARAMETER or (receiver and receiver.exact and not atom.name))
        for atom in result
    )
    has_branches = evaluator.doubts_annotations and len(result) > 1 and scope.module.in_project
    if (could_help or has_branches) and evaluator.depth < _MAX_SUPPOSITIONS:
        given = _given(evaluator, scope, function, actuals)
        if given and (could_help or any(flag_of(type_) is not None for _, type_ in given)):
            result = _supposed_result(evaluator.root, scope, given, evaluator.depth + 1)
    if receiver is None:
        return result
    own = Instance(receiver.cls, receiver.args, receiver.exact, is_self=receiver.is_self)
    return tuple(own if type(atom) is Instance and atom.is_self else atom for atom in result)


def _given(
    evaluator: Evaluator, scope: Scope, function: Function, actuals: Actuals
) -> tuple[tuple[Id, Type], ...]:
    """The types that one call gives to the parameters."""
    parameters = scope.header.parameters
    match = actuals.match(parameters, function.is_bound)
    given: dict[Id, Type] = {}
    if function.is_bound and function.receiver and scope.receiver:
        given[0] = (function.receiver,)
    for number, parameter in enumerate(parameters[function.is_bound :], function.is_bound):
        argument = match.argument(number)
        if parameter.kind in VARIADIC:
            continue
        if argument != NONE:
            given[number] = actuals.type(argument)
        elif parameter.default != NONE and not match.is_spread:
            given[number] = evaluator.root.type_of(scope.outer, parameter.default)
    return tuple((number, type_) for number, type_ in given.items() if is_known(type_))


@query(on_cycle=unknown(Why.RECURSIVE))
def _general_result(evaluator: Evaluator, scope: Scope) -> Type:
    return _returned(evaluator, scope)


@query(on_cycle=unknown(Why.RECURSIVE))
def _supposed_result(
    root: Evaluator, scope: Scope, given: tuple[tuple[Id, Type], ...], depth: int
) -> Type:
    evaluator = root.supposing(scope, dict(given))
    evaluator.depth = depth
    return _returned(evaluator, scope)


def _returned(evaluator: Evaluator, scope: Scope) -> Type:
    body, program = scope.body, evaluator.program
    if body.yields:
        items = join(
            ANY if one.delegates or one.value == NONE else evaluator.type_of(scope, one.value)
            for _, one in scope.each(body.yields, v.Yield)
        )
        kind = "types.AsyncGeneratorType" if scope.header.is_async else "types.GeneratorType"
        return instance_of(program, kind, items, exact=True)
    if scope.is_placeholder:
        return _NOT_WORKED_OUT
    types = [
        NONE_TYPE if one == NONE else evaluator.type_of(scope, one)
        for one in body.returns
        if one == NONE
        or (
            is_live(program, scope, scope.values[one])
            and not is_ruled_out(evaluator, scope, scope.values[one])
        )
    ]
    result = join([*types, NONE_TYPE if body.falls_through else ()])
    if scope.module.in_project:
        return result
    # A library's own constants, such as a flag that it returns, say nothing of other calls.
    return tuple(replace(one, literal=None) if type(one) is Instance else one for one in result)
