"""Tells whether a function does nothing real: no work, and a result that ignores its inputs."""

import re

from msgspec import Struct

from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import first_word, has_word
from smellscan.core.patterns import regex
from smellscan.dataflow.effects import OUTPUT, Kind, action_of
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import GROWING, filled_sources, inflows, sources
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._code import defining_value

_MAX_STATEMENTS = 25
_IDLE = OUTPUT | {Kind.SLEEP, Kind.RANDOM}
_RANDOM = frozenset({Kind.RANDOM})
_FILLER = regex(
    r"abs|bool|dict|dumps|float|format|get|hex|int|isoformat|items|jsonify|len|list|lower|max|min"
    r"|now|range|round|seed|set|sorted|str|strftime|strip|sum|time|timedelta|title|today|token_hex"
    r"|tolist|tuple|upper|utcnow|uuid4|zeros|enumerate|getLogger|isinstance|copy|deepcopy|date"
    r"|md5|sha256|hexdigest|encode|hash|default_rng|get_json"
)
_IDLE_NAMES = regex(
    r"debug|info|warn(?:ing)?|error|log|print|echo|sleep|rand\w*|uniform|gauss|normal|choices?|sample"
)
_SIZED = frozenset({"range", "rand", "randn", "random", "zeros"})  # take only how many to make
_PACKING = (v.Display, v.DictDisplay, v.FString, v.Formatted, v.Keyword, v.Bound, v.Local, v.Tested)


class Hollow(Struct, frozen=True):
    """What a function that does nothing gives back."""

    result: Id  # the last value that it returns; NONE if there is none
    is_random: bool
    uses_inputs: bool  # it echoes or tests them, without working on them
    made_up: Id  # a reference to something with a name such as `SAMPLE_ROWS`; else NONE
    is_lookup: bool = False  # an input only picks an entry of a table that is written out


def hollow(program: Program, function: Scope, depth: int = 2) -> Hollow | None:
    """What a function gives, if it neither does anything nor computes from its inputs."""
    body = function.body
    caches = _caches(function) if _may_be_idle(program, function) else None
    if caches is None:
        return None
    if not all(_is_idle(program, function, one, depth) for one in body.calls):
        return None
    results = [one for one in body.returns if one != NONE and not _reads(function, one, caches)]
    real = [one for one in results if not _is_guarded(function, one)]
    if not _are_alike(function, real) or (results and not real):
        return None
    if len(real) == 1 and _is_table_lookup(program, function, real[0]):
        names = (one for one in sources(function, *real) if _is_made_up(program, function, one))
        return Hollow(real[0], False, True, next(names, NONE), is_lookup=True)
    used = filled_sources(function, *real)
    is_random = any(
        action_of(program, function, one, _RANDOM) for one, _ in function.each(used, v.Call)
    )
    inputs = _inputs(program, function, used)
    transforms = first_word(function.name) in lexicon(program).stand_ins.transform_verbs
    is_unchanged = transforms and len(real) == 1 and function.origin(real[0]) in inputs
    if inputs and not (
        is_unchanged or _only_echoes(program, function, real, used, inputs, is_random)
    ):
        return None
    if not is_random and _is_decided_by_inputs(function, real, used):
        return None
    made_up = next((one for one in used if _is_made_up(program, function, one)), NONE)
    return Hollow(real[-1] if real else NONE, is_random, bool(inputs) or real != results, made_up)


def _are_alike(function: Scope, results: list[Id]) -> bool:
    if len({type(function.values[one]) for one in results}) > 1:
        return False
    return len(results) < 2 or len({function.source(one) for one in results}) == 1


def _is_table_lookup(program: Program, function: Scope, value_id: Id) -> bool:
    """`RATES[code]` or `RATES.get(code, 1.0)`, of a dict with constant keys."""
    value = function.values[function.origin(value_id)]
    method = function.get(value.func, v.Attr) if type(value) is v.Call else None
    read = method if method and method.name == "get" else value
    if read is not method and type(read) is not v.Subscript:
        return False
    base = getattr(read, "base", NONE)
    if not (function.last_name(base).isupper() or function.get(base, v.Local)):
        return False
    holder, made = defining_value(program, function, base)
    table = holder.get(made, v.DictDisplay)
    is_fixed = table is not None and not any(holder.each(sources(holder, made), v.Param))
    return bool(
        is_fixed and table and table.keys and all(holder.get(it, v.Const) for it in table.keys)
    )


def _may_be_idle(program: Program, function: Scope) -> bool:
    """By size and spelling alone, which rules out nearly every function."""
    body = function.body
    if len(body.statements) > _MAX_STATEMENTS or not (body.returns or body.falls_through):
        return False
    if body.yields or body.outer_writes or body.definitions:
        return False
    for call_id, call in function.calls():
        name = function.last_name(call_id)
        is_plain = bool(_FILLER.fullmatch(name)) or name in GROWING or name[:1].isupper()
        if not (
            is_plain or _IDLE_NAMES.fullmatch(name) or _is_made_up(program, function, call.func)
        ):
            return False
    return True


def _is_idle(program: Program, function: Scope, call_id: Id, depth: int) -> bool:
    call, name = function.values[call_id], function.last_name(call_id)
    assert type(call) is v.Call
    method = function.get(call.func, v.Attr)
    if name in GROWING or name in ("get", "set"):
        if name == "get" and _is_table_lookup(program, function, call_id):
            return True
        holder = function.get(function.origin(method.base), v.Value) if method else None
        is_own = isinstance(holder, (v.Display, v.DictDisplay)) or method is None
        if is_own or name != "get" or call.keywords:
            return is_own
        is_given = type(holder) is v.Param or function.source(holder or call).startswith("request.")
        return is_given and "/" not in function.source(call_id)
    if name[:1].isupper():
        return function.body.statements[function.statement_of(call_id)].kind != "expr"
    if action_of(program, function, call_id, _IDLE):
        return True
    called = [step.callee for step in steps_in(program, Region.call(function, call_id))]
    if not called:
        return bool(_FILLER.fullmatch(name))
    return depth > 0 and all(hollow(program, one, depth - 1) for one in called)


def _caches(function: Scope) -> set[str] | None:
    """The containers in which a function only remembers its answer; None if it changes state."""
    caches = set()
    for store in function.body.stores:
        target = function.values[store.target]
        base = target.base if isinstance(target, (v.Attr, v.Subscript)) else NONE
        made = function.get(function.origin(base), v.Value)
        if isinstance(made, (v.Display, v.DictDisplay)):
            continue
        if type(target) is not v.Subscript or "cache" not in function.path(base).lower():
            return None
        caches.add(function.path(base))
    return caches


def _reads(function: Scope, value_id: Id, caches: set[str]) -> bool:
    item = function.get(function.origin(value_id), v.Subscript)
    return item is not None and function.path(item.base) in caches


def _is_guarded(function: Scope, result: Id) -> bool:
    """An early `return` for a missing argument, or one in a handler."""
    context = next(function.contexts(function.values[result]), None)
    if context and context.kind is Within.HANDLER:
        return True
    if context is None or context.kind is not Within.TEST or not context.holds:
        return False
    test = function.get(context.value, v.Logical)
    return all(
        re.fullmatch(r"not [\w.]+|[\w.]+ is None", function.source(one))
        for one in (test.operands if test else [context.value])
    )


def _inputs(program: Program, function: Scope, used: list[Id]) -> set[Id]:
    """The parameters and the changeable state among some values."""
    callees = {call.func for _, call in function.each(used, v.Call)}
    called = set(sources(function, *[one for one in callees if _is_own_method(function, one)]))
    found = {one for one, _ in function.each(used, v.Param) if one not in called}
    for one, outer in function.each(used, v.Outer):
        if one in callees or outer.name[:1].isupper() != outer.name.isupper():
            continue
        scope, made = defining_value(program, function, one)
        value = scope.values[made]
        is_module = type(value) is v.Outer and outer.name in function.module.scope.body.bindings
        is_fixed = type(value) is v.Const or bool(getattr(value, "items", None))
        if not (is_module or (is_fixed and scope.kind == "module")):
            found.add(one)
    return found


def _is_own_method(function: Scope, callee: Id) -> bool:
    method = function.get(callee, v.Attr)
    return method is not None and function.method_of_self(method.base) is not None


def _only_echoes(
    program: Program,
    function: Scope,
    results: list[Id],
    used: list[Id],
    inputs: set[Id],
    is_random: bool,
) -> bool:
    """Whether inputs are at most copied into a result that is otherwise made up."""
    tainted = set(inputs)
    for one in used:
        value = function.values[one]
        if tainted.isdisjoint(inflows(value)):
            continue
        name = function.last_name(one)
        if type(value) is v.Call and (name in _SIZED or _is_made_up(program, function, value.func)):
            continue
        is_packed = type(value) is v.Call and (name[:1].isupper() or bool(_FILLER.fullmatch(name)))
        if not (is_packed or isinstance(value, (*_PACKING, v.Attr, v.Subscript, v.Slice))):
            return is_random and isinstance(value, (v.Element, v.Comprehension))
        tainted.add(one)
    shapes = (function.values[function.origin(one)] for one in results if one in tainted)
    return all(_has_invented_part(function, shape, tainted) for shape in shapes)


def _has_invented_part(function: Scope, shape: v.Value, tainted: set[Id]) -> bool:
    if type(shape) is v.Call:
        name = function.last_name(shape.func)
        parts = [*shape.args, *shape.keywords] if name[:1].isupper() or name == "jsonify" else []
    else:
        parts = getattr(shape, "parts", None) or getattr(shape, "items", [])
    inner = (function.values[function.origin(one)] for one in parts)
    return not tainted.issuperset(parts) or any(
        _has_invented_part(function, one, tainted) for one in inner
    )


def _is_decided_by_inputs(function: Scope, results: list[Id], used: list[Id]) -> bool:
    """Whether a test picks the result, or what goes into it."""
    if any(function.each(used, v.Choice)) or any(function.each(used, v.Compare)):
        return True
    return (function.body.falls_through and bool(results)) or any(
        context.kind is Within.TEST
        for one in used
        if len(results) == 1 or one not in results
        for context in function.contexts(function.values[one])
        if not isinstance(function.values[one], (v.Tested, v.OneOf))
    )


def _is_made_up(program: Program, function: Scope, value_id: Id) -> bool:
    value = function.values[value_id]
    if not isinstance(value, (v.Outer, v.Attr, v.Local)) or value.name == "sample":
        return False
    return has_word(value.name, lexicon(program).stand_ins.made_up)
