"""How the type of each kind of value follows from its operands."""

from collections.abc import Callable
from typing import Any

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    imported_symbols,
    local_symbols,
    own_symbols,
    reference_symbols,
)
from smellscan.program.names.version_tests import truth
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types import operations
from smellscan.program.types.actuals import WrittenArguments
from smellscan.program.types.annotations import (
    ANY,
    annotation_type,
    instance_of,
    literal_type,
    says_nothing,
)
from smellscan.program.types.callbacks import drawn_by_lambda
from smellscan.program.types.displays import comprehension_type, display_type
from smellscan.program.types.flags import given_truth
from smellscan.program.types.members import attribute_type
from smellscan.program.types.model import (
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Super,
    Type,
    Unknown,
    Why,
    is_known,
    join,
    outranking,
    substitute,
    unknown,
    without_literals,
    without_none,
)
from smellscan.program.types.models import untraced_result
from smellscan.program.types.narrowing import classes_in, narrowed
from smellscan.program.types.parameters import (
    UNANNOTATED,
    declared_parameter,
    injected_parameter,
    passed_parameter,
)
from smellscan.program.types.symbols import definitions_type, symbols_type

_OTHER = unknown(Why.OTHER)
RECURSIVE = unknown(Why.RECURSIVE)
_MAX_LOOP_NESTING = 3


def _opaque(types: Evaluator, scope: Scope, _: Id, value: v.Opaque) -> Type:
    return () if value.kind == "unbound" else _OTHER


def _unmodelled(types: Evaluator, scope: Scope, _: Id, value: v.Value) -> Type:
    return _OTHER


def _const(types: Evaluator, scope: Scope, _: Id, value: v.Const) -> Type:
    return literal_type(types.program, value.value)


def _text(types: Evaluator, scope: Scope, _: Id, value: v.FString) -> Type:
    return instance_of(types.program, "builtins.str", exact=True)


def _param(types: Evaluator, scope: Scope, _: Id, value: v.Param) -> Type:
    declared = declared_parameter(types.program, scope, value.index)
    # A framework pays no heed to the annotation of what it supplies.
    is_overruled = declared == ANY or (types.doubts_annotations and declared != UNANNOTATED)
    is_shipped = is_overruled and scope.module.in_project and not scope.module.is_test
    if is_shipped and (injected := injected_parameter(types.root, scope, value.index)):
        return injected
    if types.plain is None or (value.index == 0 and scope.receiver):
        return declared
    if scope.kind == "lambda" and value.index == 0 and (item := drawn_by_lambda(types.root, scope)):
        return item
    if declared == UNANNOTATED or types.doubts_annotations:
        passed = passed_parameter(types.root, types.plain, scope, value.index)
        if declared == UNANNOTATED:
            return passed
        # A value that is not known does not outrank a declaration.
        return join((declared, tuple(atom for atom in passed if atom != Unknown(Why.REPLACED))))
    return declared


def _bound(types: Evaluator, scope: Scope, _: Id, value: v.Bound) -> Type:
    assigned = scope.get(value.value, v.Value)
    if scope.kind == "function" and "global:" + value.name in scope.module.facts.index:
        inner = (one for child in scope.children for one in child.walk())
        if value.annotation == NONE and any(value.name in one.body.outer_writes for one in inner):
            return _OTHER  # a closure rebinds it with `nonlocal`
    if value.annotation == NONE or scope.last_name(value.annotation) in ("Final", "TypeAlias"):
        return types.type_of(scope, value.value) if assigned else ANY
    declared = substitute(annotation_type(types.program, scope, value.annotation), {})
    if assigned and scope.kind == "module" and scope.module.in_project and says_nothing(declared):
        return types.type_of(scope, value.value)
    if assigned and types.doubts_annotations:
        return outranking(declared, types.type_of(scope, value.value))
    if type(assigned) is v.Const and isinstance(assigned.value, str) and scope.kind != "class":
        return types.type_of(scope, value.value)
    return declared


def _local(types: Evaluator, scope: Scope, _: Id, value: v.Local) -> Type:
    type_ = types.type_of(scope, value.value)
    if scope.kind in ("function", "lambda"):
        return type_
    program = types.program
    if scope.kind == "module" and "global:" + value.name in scope.module.facts.index:
        return symbols_type(types, own_symbols(program, scope, value.name))
    bindings = scope.reaching(value.value)
    if any(scope.get(one, v.Opaque) or _is_definition(scope, one) for one in bindings):
        return symbols_type(types, local_symbols(program, scope, value)) or _OTHER
    return type_


def _is_definition(scope: Scope, binding: Id) -> bool:
    """The last of a stub's overloads stands for them all, which its symbol would not."""
    bound = scope.get(binding, v.Bound)
    made = scope.get(bound.value, v.Defined) if bound else None
    return made is not None and "overload" not in scope.children[made.index].decorator_names


def _outer(types: Evaluator, scope: Scope, value_id: Id, value: v.Outer) -> Type:
    if value.refined != NONE and scope.get(value.refined, v.Bound) is None:
        return types.type_of(scope, value.refined)
    symbols = reference_symbols(types.program, scope, value_id)
    if scope.module.is_notebook and scope.parent is None:
        symbols = _before_first_run(scope, value_id, symbols)
    return _symbols_type(types.root, symbols) if symbols else _OTHER


def _before_first_run(top: Scope, read: Id, symbols: Symbols) -> Symbols:
    """A cell's `rows = rows.dropna()` must first run on what another cell has bound."""
    if top.values[read].context or top.body.statements[top.statement_of(read)].kind != "assign":
        return symbols
    return tuple(
        symbol
        for symbol in symbols
        if not (type(symbol) is Binding and symbol.scope is top)
        or top.in_two_cells(read, symbol.id)
    )


@query(on_cycle=RECURSIVE)
def _symbols_type(types: Evaluator, symbols: Symbols) -> Type:
    return symbols_type(types, symbols)


def _attr(types: Evaluator, scope: Scope, _: Id, value: v.Attr) -> Type:
    if value.refined != NONE and _only_tested(scope, value.refined):
        return types.type_of(scope, value.refined)
    member = attribute_type(types, types.type_of(scope, value.base), value.name)
    return member if value.refined == NONE else join((member, types.type_of(scope, value.refined)))


def _only_tested(scope: Scope, refined: Id) -> bool:
    """A store is not the whole story: a property or a later call may change what is read."""
    return not any(scope.get(one, v.Bound) for one in scope.reaching(refined))


def _subscript(types: Evaluator, scope: Scope, _: Id, value: v.Subscript) -> Type:
    if value.refined != NONE and _only_tested(scope, value.refined):
        return types.type_of(scope, value.refined)
    container = types.type_of(scope, value.base)
    if len(container) == 1 and type(container[0]) is Unknown:
        return unknown(container[0].why)
    item = operations.item_type(types, container, types.type_of(scope, value.index))
    return item if value.refined == NONE else join((item, types.type_of(scope, value.refined)))


def _slice(types: Evaluator, scope: Scope, _: Id, value: v.Slice) -> Type:
    return instance_of(types.program, "builtins.slice", exact=True)


def _call(types: Evaluator, scope: Scope, call_id: Id, value: v.Call) -> Type:
    name = scope.last_name(value.func)
    callee = types.type_of(scope, value.func)
    if name == "super" and scope.get(value.func, v.Outer):
        return _super(types, scope, value)
    if is_cast(callee, value):
        declared = substitute(annotation_type(types.program, scope, value.args[0]), {})
        if not types.doubts_annotations:
            return declared
        return outranking(declared, types.type_of(scope, value.args[1]))
    if name == "type" and len(value.args) == 1 and scope.get(value.func, v.Outer):
        return join(
            (ClassValue(one.cls, one.args, one.exact, one.is_self),)
            if type(one) is Instance
            else _OTHER
            for one in types.type_of(scope, value.args[0])
        )
    is_untraced = value.args and scope.module.in_project and not is_known(callee)
    if is_untraced and (found := untraced_result(types, scope, call_id, name)):
        return found
    return operations.call_result(types, callee, WrittenArguments(types, scope, value))


def is_cast(callee: Type, call: v.Call) -> bool:
    """Whether a call is to `typing.cast`."""
    first = callee[0] if callee and len(call.args) == 2 else None
    return type(first) is Function and first.scopes[0].full_name == "typing.cast"


def _super(types: Evaluator, scope: Scope, call: v.Call) -> Type:
    owner = scope.owner
    if owner is None or not scope.receiver:
        return _OTHER
    if call.args and scope.last_name(call.args[0]) != owner.name:
        return _OTHER
    receivers = types.type_of(scope, 0)
    own = [one for one in receivers if isinstance(one, (Instance, ClassValue))]
    return (Super(owner, own[0]),) if len(own) == len(receivers) == 1 else _OTHER


def _await(types: Evaluator, scope: Scope, _: Id, value: v.Await) -> Type:
    return operations.awaited_type(types, types.type_of(scope, value.value))


def _element(types: Evaluator, scope: Scope, _: Id, value: v.Element) -> Type:
    iterable = types.type_of(scope, value.iterable)
    return operations.element_type(types, iterable, is_async=value.is_async)


def _unpacked(types: Evaluator, scope: Scope, _: Id, value: v.Unpacked) -> Type:
    if value.rest:
        return instance_of(types.program, "builtins.list", exact=True)
    return join(
        operations.fixed_item(atom, value.index)
        if type(atom) is Instance and atom.fixed
        else operations.element_type(types, (atom,))
        for atom in without_none(types.type_of(scope, value.value)) or _OTHER
    )


def _entered(types: Evaluator, scope: Scope, _: Id, value: v.Entered) -> Type:
    manager = types.type_of(scope, value.manager)
    if value.is_async:
        return operations.awaited_type(
            types, operations.method_result(types, manager, "__aenter__")
        )
    return operations.method_result(types, manager, "__enter__")


def _caught(types: Evaluator, scope: Scope, _: Id, value: v.Caught) -> Type:
    if value.group:
        return instance_of(types.program, "builtins.BaseExceptionGroup")
    classes = classes_in(types.type_of(scope, value.types))
    return tuple(Instance(one.cls) if type(one) is ClassValue else one for one in classes)


def _dict(types: Evaluator, scope: Scope, _: Id, value: v.DictDisplay) -> Type:
    # Its values are left unknown: dicts are routinely filled with values of other types later.
    return instance_of(types.program, "builtins.dict", exact=True)


def _binary(types: Evaluator, scope: Scope, _: Id, value: v.Binary) -> Type:
    left = types.type_of(scope, value.left)
    if len(left) == 1 and type(left[0]) is Unknown:
        return unknown(left[0].why)
    right = types.type_of(scope, value.right)
    return operations.operator_type(types, value.op, left, right, in_place=value.in_place)


def _unary(types: Evaluator, scope: Scope, _: Id, value: v.Unary) -> Type:
    if value.op == "not":
        return instance_of(types.program, "builtins.bool", exact=True)
    method = {"-": "__neg__", "+": "__pos__", "~": "__invert__"}[value.op]
    return operations.method_result(types, types.type_of(scope, value.operand), method)


def _logical(types: Evaluator, scope: Scope, _: Id, value: v.Logical) -> Type:
    *first, last = (types.type_of(scope, operand) for operand in value.operands)
    if value.op == "or" and types.depth and _is_some_text(first[0]):
        return first[0]
    return join([*(map(without_none, first) if value.op == "or" else first), last])


def _is_some_text(type_: Type) -> bool:
    """Whether it is one literal string, and not an empty one."""
    only = type_[0] if len(type_) == 1 else None
    return type(only) is Instance and type(only.literal) is str and bool(only.literal)


def _compare(types: Evaluator, scope: Scope, _: Id, value: v.Compare) -> Type:
    is_plain = all(op in ("in", "not in", "is", "is not") for op in value.ops)
    return instance_of(types.program, "builtins.bool", exact=True) if is_plain else _OTHER


def _choice(types: Evaluator, scope: Scope, _: Id, value: v.Choice) -> Type:
    known = truth(types.program, scope, value.test)
    if known is None:
        known = given_truth(types, scope, value.test)
    arms = (
        (value.when_true, value.true_exit, known is not False),
        (value.when_false, value.false_exit, known is not True),
    )
    return join(
        types.type_of(scope, arm)
        for arm, exit_call, is_possible in arms
        if is_possible and (exit_call == NONE or types.type_of(scope, exit_call))
    )


def _one_of(types: Evaluator, scope: Scope, value_id: Id, value: v.OneOf) -> Type:
    if not value.loop or len(value.options) == 1:
        return join(types.type_of(scope, option) for option in value.options)
    if types.depth >= _MAX_LOOP_NESTING:
        return RECURSIVE
    # Suppose the type from before the loop, and see whether a pass keeps to it.
    supposed = without_literals(types.type_of(scope, value.options[0]))
    for _ in range(2):
        if not is_known(supposed):
            return supposed
        inner = types.supposing(scope, {value_id: supposed})
        later = join(inner.type_of(scope, option) for option in value.options[1:])
        # A pass that reads a missing member fails, so it changes nothing.
        kept = tuple(atom for atom in later if atom != Unknown(Why.MISSING) or not supposed)
        widened = without_literals(join((supposed, kept)))
        if widened == supposed:
            return supposed
        supposed = widened
    return join((supposed, RECURSIVE))


def _tested(types: Evaluator, scope: Scope, _: Id, value: v.Tested) -> Type:
    return narrowed(types, scope, value, types.type_of(scope, value.value))


def _imported(types: Evaluator, scope: Scope, _: Id, value: v.Imported) -> Type:
    return _symbols_type(types.root, imported_symbols(types.program, scope.module, value))


def _defined(types: Evaluator, scope: Scope, _: Id, value: v.Defined) -> Type:
    child = scope.children[value.index]
    earlier = [
        one
        for one in scope.children[: value.index]
        if one.name == child.name and "overload" in one.decorator_names
    ]
    return definitions_type(types, [*earlier, child])


RULES: dict[type[v.Value], Callable[[Evaluator, Scope, Id, Any], Type]] = {
    v.Opaque: _opaque,
    **dict.fromkeys((v.Keyword, v.Starred, v.Yield, v.Formatted, v.Matches), _unmodelled),
    v.Const: _const,
    v.FString: _text,
    v.Param: _param,
    v.Bound: _bound,
    v.Local: _local,
    v.Outer: _outer,
    v.Attr: _attr,
    v.Subscript: _subscript,
    v.Slice: _slice,
    v.Call: _call,
    v.Await: _await,
    v.Element: _element,
    v.Unpacked: _unpacked,
    v.Entered: _entered,
    v.Caught: _caught,
    v.Display: display_type,
    v.DictDisplay: _dict,
    v.Comprehension: comprehension_type,
    v.Binary: _binary,
    v.Unary: _unary,
    v.Logical: _logical,
    v.Compare: _compare,
    v.Choice: _choice,
    v.OneOf: _one_of,
    v.Tested: _tested,
    v.Imported: _imported,
    v.Defined: _defined,
}
