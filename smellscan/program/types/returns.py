"""What a function's body shows of its result, where its annotation is missing or says less."""

from msgspec.structs import replace

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.framework import models_of
from smellscan.program.names.resolution import defined_scopes, own_symbols, source_twins
from smellscan.program.names.version_tests import is_live
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.actuals import Actuals
from smellscan.program.types.annotations import (
    ANY,
    instance_of,
)
from smellscan.program.types.classes import (
    ancestor_names,
    is_subclass,
    known_ancestors,
    reads_overridden,
    subclasses,
)
from smellscan.program.types.flags import flag_of, is_ruled_out
from smellscan.program.types.model import (
    NONE_TYPE,
    Evaluator,
    Function,
    Instance,
    Returning,
    Type,
    Unknown,
    Why,
    is_known,
    join,
    unknown,
    variables,
)

_MAX_SUPPOSITIONS = 3
_MAX_OVERRIDES = 6
NOT_WORKED_OUT = unknown(Why.NO_RETURN_TYPE)


def returned_text(evaluator: Evaluator, scope: Scope, function: Function, declared: Type) -> Type:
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


def returned_closure(evaluator: Evaluator, scope: Scope, declared: Type) -> Type:
    """The nested function that one declared to give a plain Callable returns."""
    if len(declared) != 1 or type(declared[0]) is not Returning or any(variables(declared)):
        return ()
    returns = [scope.origin(one) for one in scope.body.returns]
    if len(returns) != 1 or scope.get(returns[0], v.Defined) is None:
        return ()
    return evaluator.root.type_of(scope, returns[0])


def carried_arguments(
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
        type(atom) is Instance
        and (atom.args or atom.cls.module.in_project)
        and is_subclass(program, atom.cls, bare.cls)
        for atom in found
    )
    return found if is_carried else ()


def undeclared_result(
    evaluator: Evaluator, scope: Scope, function: Function, actuals: Actuals, is_bare: bool
) -> Type:
    """What the body gives, and those of its overrides. `is_bare` says that it has no annotation."""
    program, receiver = evaluator.program, function.receiver
    if not scope.module.in_project and not is_bare:
        return ANY
    bodies = list(source_twins(program, scope)[-1:] if scope.module.is_stub else (scope,))
    if receiver and scope.owner:
        is_open = not receiver.exact and not scope.module.in_project
        if is_open or _may_wrap_methods(program, receiver.cls):
            returns_self = bodies and _returns_only_self(bodies[0])
            return (receiver,) if returns_self else NOT_WORKED_OUT
    open_class = receiver.cls if receiver and scope.owner and not receiver.exact else None
    if receiver is None and scope.module.in_project and "staticmethod" in scope.decorator_names:
        open_class = scope.owner  # what it was read from is not kept
    for subclass in subclasses(program, open_class) if open_class else ():
        bodies += defined_scopes(own_symbols(program, subclass, scope.name))
    if not 0 < len(bodies) <= _MAX_OVERRIDES:
        return NOT_WORKED_OUT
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
        return NOT_WORKED_OUT
    result = _general_result(evaluator.root, scope)
    receiver = function.receiver if function.is_bound else None
    could_help = any(
        type(atom) is Unknown
        and (atom.why is Why.PARAMETER or (receiver and receiver.exact and not atom.name))
        for atom in result
    )
    could_help |= receiver is not None and reads_overridden(evaluator.program, scope, receiver.cls)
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
        return NOT_WORKED_OUT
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
