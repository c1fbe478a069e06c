"""Shapes of expression that matter to units."""

from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.store.scope import Scope

_DATE_TYPES = ("datetime", "timedelta", "datetime64", "timedelta64", "Timestamp", "Timedelta")
_SECONDS_IN = {"minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}


def alternatives(scope: Scope, value_id: Id) -> list[Id]:
    """The branches of `a or b` and of `a if test else b`; else the value itself."""
    value = scope.values[value_id]
    if type(value) is v.Choice:
        return alternatives(scope, value.when_true) + alternatives(scope, value.when_false)
    if type(value) is v.Logical and value.op == "or":
        return [one for operand in value.operands for one in alternatives(scope, operand)]
    return [value_id]


def is_update(scope: Scope, value_id: Id, path: str) -> bool:
    """Whether a value is computed from what it is about to replace."""
    value = scope.get(value_id, v.Value)
    if type(value) is v.Binary:
        parts = [value.left, value.right]
    elif type(value) is v.Call:
        method = scope.get(value.func, v.Attr)
        parts = [*value.args, method.base] if method else value.args
    elif isinstance(value, (v.Choice, v.Logical)) and alternatives(scope, value_id) != [value_id]:
        parts = alternatives(scope, value_id)
    else:
        return value is not None and scope.path(value_id) == path
    return any(is_update(scope, one, path) for one in parts)


def is_date(scope: Scope, value_id: Id) -> bool:
    """Whether a value carries its own unit, so that `_us` in its name is only its precision."""
    value = scope.get(value_id, v.Value)
    if type(value) is v.Binary:
        return value.op in ("+", "-") and is_date(scope, value.left)
    if type(value) is not v.Call:
        return False
    method, name = scope.get(value.func, v.Attr), scope.last_name(value_id)
    return name in _DATE_TYPES or (
        name == "astype" and bool(method and is_date(scope, method.base))
    )


def is_increment(scope: Scope, value_id: Id) -> bool:
    """Whether a value is the `+=` or `-=` of something other than a literal."""
    binary = scope.get(value_id, v.Binary)
    if binary is None or not binary.in_place:
        return False
    return binary.op in ("+", "-") and scope.get(binary.right, v.Const) is None


def is_rescaled(scope: Scope, refined: Id) -> bool:
    """Whether an attribute or item was converted in place, earlier in the function."""
    bounds = scope.each(scope.reaching(refined) if refined != NONE else (), v.Bound)
    return any(
        is_update(scope, bound.value, bound.name)
        and getattr(scope.values[bound.value], "op", "") not in ("+", "-")
        for _, bound in bounds
    )


def is_sure_to_miss(scope: Scope, call_id: Id) -> bool:
    """Whether `table.get(key, default)` runs only where `key not in table`."""
    call = scope.get(call_id, v.Call)
    method = scope.get(call.func, v.Attr) if call and len(call.args) == 2 else None
    if call is None or method is None:
        return False
    for context in scope.contexts(call):
        is_test = context.kind in (Within.TEST, Within.PASSED)
        test = scope.get(context.value, v.Compare) if is_test else None
        if test and test.ops == ["not in" if context.holds else "in"]:
            key, table = map(scope.source, test.operands)
            if (key, table) == (scope.source(call.args[0]), scope.source(method.base)):
                return True
    return False


def is_abbreviation(scope: Scope, bound: v.Bound) -> bool:
    """In `mb = member.byte_length` the two letters stand for something other than a unit."""
    if len(bound.name) != 2 or bound.value == NONE:
        return False
    text = scope.source(bound.value)
    return "byte_" in text and not any(sign in text for sign in ("/", "*", ">>"))


def is_percent_field(scope: Scope, call: v.Call, keyword: str) -> bool:
    """Whether a keyword fills a field like that of `"{percent:.1%}".format(percent=...)`."""
    method = scope.get(call.func, v.Attr)
    text = scope.literal(scope.origin(method.base)) if method and method.name == "format" else None
    if not keyword or not isinstance(text, str):
        return False
    return text.partition("{" + keyword + ":")[2].partition("}")[0].endswith("%")


def literal_factor(scope: Scope, value_id: Id) -> float:
    """The product of the numbers written in a product: 3600 for `count * 60 * 60`."""
    value = scope.get(value_id, v.Value)
    if type(value) is v.Binary and value.op == "*":
        return literal_factor(scope, value.left) * literal_factor(scope, value.right)
    return value.value if type(value) is v.Const and type(value.value) in (int, float) else 1


def is_part_in_seconds(scope: Scope, bound: v.Bound) -> bool:
    """Whether a name says which part of a duration it is, as in `hours = int(text) * 3600`."""
    seconds = _SECONDS_IN.get(bound.name)
    if seconds is None or literal_factor(scope, bound.value) != seconds:
        return False
    # Sixty also turns hours into minutes, so it takes a larger part to settle it.
    larger = [one for name in ("hours", "days") for one in scope.body.bindings.get(name, ())]
    return bound.name != "minutes" or any(
        is_part_in_seconds(scope, one) for _, one in scope.each(larger, v.Bound)
    )
