"""What decorators leave of the function or class that they are applied to."""

from collections.abc import Iterable

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import defined_scopes, reference_symbols, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.model import Atom, Evaluator, Function, Returning, Variable, variables

# What the language and its standard library define. Other decorators are read from their source.
_STANDARD = frozenset(
    """abstractmethod asynccontextmanager cache cached_property classmethod contextmanager
    dataclass dataclass_transform deleter deprecated disjoint_base final getter lru_cache
    no_type_check overload override property runtime_checkable setter staticmethod total_ordering
    type_check_only unique verify wraps""".split()  # noqa: SIM905
)
_ONLY_READING = (
    "isinstance",
    "issubclass",
    "isclass",
    "hasattr",
    "getattr",
    "cast",
    "append",
    "add",
    "type",
    "signature",
)


class Effect(Struct, frozen=True):
    """What is known to be unchanged."""

    keeps_signature: bool = False
    keeps_result: bool = False
    keeps_identity: bool = False  # the very same object, with no computed attributes added


UNCHANGED = Effect(True, True, True)
OPAQUE = Effect()


def combined_effect(evaluator: Evaluator, scope: Scope) -> Effect:
    """The effect of all the decorators of a function or class."""
    decorators = scope.header.decorators if scope.parent else ()
    if all(is_standard(evaluator.program, scope.outer, one) for one in decorators):
        return UNCHANGED
    return _combined_effect(evaluator.root, scope)


def decorator_effect(evaluator: Evaluator, scope: Scope, decorator: Id) -> Effect:
    """The effect of one decorator expression in `scope`."""
    if is_standard(evaluator.program, scope, decorator):
        return UNCHANGED
    call = scope.get(decorator, v.Call)
    atoms = evaluator.type_of(scope, call.func if call else decorator)
    return _all(_atom_effect(evaluator.program, atom, call is not None) for atom in atoms)


def is_standard(program: Program, scope: Scope, decorator: Id) -> bool:
    """Whether the standard library defines it: by its name, unless the project defines that."""
    if scope.last_name(decorator) not in _STANDARD:
        return False
    call = scope.get(decorator, v.Call)
    reference = call.func if call else decorator
    symbols = reference_symbols(program, scope, reference) if scope.module.in_project else ()
    return not any(function.module.in_project for function in defined_scopes(symbols))


def is_made_instance(program: Program, cls: Scope) -> bool:
    """Whether a decorator calls a class, and binds the class's name to the result."""
    return any(
        _calls_its_argument(function)
        for decorator in cls.header.decorators
        if not (cls.module.is_stub or is_standard(program, cls.outer, decorator))
        for function in defined_scopes(reference_symbols(program, cls.outer, decorator))
        if function.kind == "function" and not function.module.is_stub
    )


def _calls_its_argument(function: Scope) -> bool:
    calls = [function.get(one, v.Call) for one in _returned(function)]
    return bool(calls) and all(call and _bindings(function, call.func) == [0] for call in calls)


@query(on_cycle=OPAQUE)
def _combined_effect(evaluator: Evaluator, scope: Scope) -> Effect:
    return _all(decorator_effect(evaluator, scope.outer, one) for one in scope.header.decorators)


def _all(effects: Iterable[Effect]) -> Effect:
    found = list(effects)
    return Effect(
        bool(found) and all(one.keeps_signature for one in found),
        bool(found) and all(one.keeps_result for one in found),
        bool(found) and all(one.keeps_identity for one in found),
    )


def _atom_effect(program: Program, atom: Atom, is_factory: bool) -> Effect:
    if type(atom) is not Function or not atom.keeps_result:
        return OPAQUE
    return _function_effect(program, atom.scopes[-1], int(atom.is_bound), is_factory)


@query(on_cycle=OPAQUE)
def _function_effect(program: Program, function: Scope, implicit: int, is_factory: bool) -> Effect:
    sources = source_twins(program, function)[-1:] if function.module.is_stub else (function,)
    read = _all(
        _factory_effect(program, one) if is_factory else _direct_effect(program, one, implicit)
        for one in sources
    )
    if function.module.in_project and not function.module.is_stub:
        return read  # `F -> F` is often written for wrappers that do change the result
    if read.keeps_result or not _declares_same_result(program, function, implicit, is_factory):
        return read
    return Effect(read.keeps_signature, True, read.keeps_identity)


def _declares_same_result(
    program: Program, function: Scope, implicit: int, is_factory: bool
) -> bool:
    """Whether it is annotated as `F -> F`, or as making such a decorator."""
    header = function.header
    if header.returns == NONE:
        return False
    declared = annotation_type(program, function.outer, header.returns)
    if is_factory:
        results = [one for atom in declared if type(atom) is Returning for one in atom.result]
        return len(declared) == len(results) == 1 and type(results[0]) is Variable
    parameters = header.parameters[implicit : implicit + 1]
    return (
        bool(parameters)
        and parameters[0].annotation != NONE
        and all(map(_is_generic, declared))
        and annotation_type(program, function.outer, parameters[0].annotation) == declared
    )


def _is_generic(atom: Atom) -> bool:
    """`F` or `Callable[..., T]`. `Callable[..., Any]` in and out promises nothing."""
    results = atom.result if type(atom) is Returning else (atom,)
    return any(variables(results))


def _factory_effect(program: Program, factory: Scope) -> Effect:
    returned = _returned(factory)
    decorators = [inner for one in returned if (inner := nested_function(factory, one))]
    # `return decorator(func)` serves the form without parentheses.
    others = [
        one for one in returned if not nested_function(factory, one) and not _applied(factory, one)
    ]
    return OPAQUE if others else _all(_direct_effect(program, inner, 0) for inner in decorators)


def _direct_effect(program: Program, decorator: Scope, parameter: int) -> Effect:
    returned = _returned(decorator)
    if len(decorator.header.parameters) <= parameter:
        return OPAQUE
    applied = [inner for one in returned if (inner := _applied(decorator, one))]
    if applied:
        return _all(_direct_effect(program, inner, 0) for inner in applied)
    if delegates := [other for one in returned for other in _delegates(program, decorator, one)]:
        return _all(_function_effect(program, other, 0, False) for other in delegates)
    name = decorator.header.parameters[parameter].name
    effects = []
    for one in returned:
        wrapper = nested_function(decorator, one)
        if one == parameter:
            effects.append(
                Effect(True, True, not _may_add_attributes(program, decorator, parameter))
            )
        else:
            effects.append(_wrapper_effect(wrapper, name) if wrapper else OPAQUE)
    return _all(effects)


def _may_add_attributes(program: Program, function: Scope, parameter: int, depth: int = 0) -> bool:
    """Whether it stores computed names on its argument, or hands it to something that might."""
    for _, call in function.calls():
        name = function.last_name(call.func)
        positions = [
            n for n, one in enumerate(call.args) if _bindings(function, one) == [parameter]
        ]
        if not positions or name in _ONLY_READING:
            continue
        if name == "setattr" and str(function.literal(function.argument(call, 1))).startswith("__"):
            continue
        callees = defined_scopes(reference_symbols(program, function, call.func))
        is_readable = len(callees) == 1 and callees[0].kind == "function" and depth < 2
        if not is_readable or callees[0].module.is_stub:
            return True
        if _may_add_attributes(program, callees[0], positions[0], depth + 1):
            return True
    return False


def _wrapper_effect(wrapper: Scope, wrapped: str) -> Effect:
    if any(name != "wraps" for name in wrapper.decorator_names) or wrapper.body.yields:
        return OPAQUE
    calls = {
        number: call
        for number, call in wrapper.calls()
        if wrapper.get(call.func, v.Outer) and wrapper.last_name(call.func) == wrapped
    }
    results = []
    for one in _returned(wrapper):
        awaited = wrapper.get(one, v.Await)
        is_plain = not wrapper.header.is_async
        results.append(wrapper.origin(awaited.value) if awaited else one if is_plain else NONE)
    keeps_result = bool(results) and all(one in calls for one in results)
    return Effect(bool(calls) and _forwards_everything(wrapper, calls.values()), keeps_result)


def _forwards_everything(wrapper: Scope, calls: Iterable[v.Call]) -> bool:
    """Whether it takes anything, and passes exactly that on."""
    parameters = wrapper.header.parameters
    kinds = [one.kind for one in parameters]
    if kinds[-2:] != [ParameterKind.VAR_POSITIONAL, ParameterKind.VAR_KEYWORD]:
        return False
    if len(parameters) > 3:  # a method's wrapper names the receiver
        return False
    for call in calls:
        passed = [getattr(wrapper.values[one], "value", NONE) for one in call.keywords]
        passed[:0] = [
            star.value if (star := wrapper.get(one, v.Starred)) else one for one in call.args
        ]
        if [_bindings(wrapper, one) for one in passed] != [[n] for n in range(len(parameters))]:
            return False
    return not may_change_keywords(wrapper, parameters[-1].name)


def may_change_keywords(function: Scope, name: str) -> bool:
    """Whether a function may add to or take from its `**name`, or lets something else do so."""
    for scope in function.walk():
        for store in scope.body.stores:
            target = scope.get(store.target, v.Subscript)
            if target and scope.path(target.base) == name:
                return True
        for _, call in scope.calls():
            method = scope.get(call.func, v.Attr)
            is_receiver = method is not None and scope.path(method.base) == name
            if method and is_receiver and method.name not in ("get", "items", "keys", "values"):
                return True
            named = [one.value for _, one in scope.each(call.keywords, v.Keyword) if one.name]
            is_argument = any(scope.path(one) == name for one in (*call.args, *named))
            if is_argument and scope.last_name(call.func) not in ("len", "set", "sorted", "dict"):
                return True
    return False


def _returned(function: Scope) -> list[Id]:
    results = returned_values(function, through_wraps=True)
    return [one for one in results if not function.get(one, v.Opaque)]


def returned_values(function: Scope, *, through_wraps: bool = False) -> list[Id]:
    """What a function returns, seen through names, `cast` and `update_wrapper`."""
    passing = ("cast", "update_wrapper", *(("wraps",) if through_wraps else ()))
    found: list[Id] = []
    pending = list(function.body.returns)
    seen = set()
    while pending:
        one = pending.pop()
        if one in seen:
            continue
        seen.add(one)
        value = function.get(one, v.Value)
        # `wraps(f)(g)` is a call of a call.
        name = function.last_name(value.func if through_wraps and type(value) is v.Call else one)
        if type(value) is v.Local:
            pending += function.reaching(value.value)
        elif type(value) is v.Bound:
            pending.append(value.value)
        elif type(value) is v.Choice:
            pending += (value.when_true, value.when_false)
        elif type(value) is v.Call and name in passing and value.args:
            pending.append(value.args[-1 if name == "cast" else 0])
        else:
            found.append(one)
    return found


def _bindings(scope: Scope, value_id: Id) -> list[Id]:
    read = scope.get(value_id, v.Local)
    return scope.reaching(read.value) if read else []


def nested_function(function: Scope, value_id: Id) -> Scope | None:
    """The function or lambda that a value defines."""
    defined = function.get(value_id, v.Defined)
    child = function.children[defined.index] if defined else None
    return child if child and child.kind != "class" else None


def _applied(function: Scope, value_id: Id) -> Scope | None:
    """The nested function, where a value is a call of one on a parameter."""
    call = function.get(value_id, v.Call)
    if call is None or len(call.args) != 1:
        return None
    spread = function.get(call.args[0], v.Starred)
    is_parameter = function.get(function.origin(spread.value if spread else call.args[0]), v.Param)
    return nested_function(function, function.origin(call.func)) if is_parameter else None


def _delegates(program: Program, decorator: Scope, value_id: Id) -> list[Scope]:
    """The other decorator of its module, where a value is a call of one on the first parameter."""
    call = decorator.get(value_id, v.Call)
    if call is None or len(call.args) != 1 or _bindings(decorator, call.args[0]) != [0]:
        return []
    others = defined_scopes(reference_symbols(program, decorator, call.func))[-1:]
    is_alone = sum(0 in _argument_origins(decorator, one) for one in _returned(decorator)) == 1
    return [o for o in others if o.kind == "function" and o.module is decorator.module and is_alone]


def _argument_origins(function: Scope, value_id: Id) -> list[Id]:
    call = function.get(value_id, v.Call)
    return [function.origin(argument) for argument in call.args] if call else [0]
