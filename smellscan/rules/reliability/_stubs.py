"""Tells whether a function does nothing real: no work, and a result that ignores its inputs."""

from msgspec import Struct

from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import first_word, has_word
from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.conditions import implied
from smellscan.dataflow.effects import OUTPUT, Effects, Kind, action_of
from smellscan.dataflow.effects_table import spellings_of
from smellscan.dataflow.evaluate import ANY_VALUE, Items, constants, only
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import filled_sources, inflows, sources
from smellscan.dataflow.writes.plain import Write, plain_writes
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.mutations import MUTATORS
from smellscan.program.store.scope import Scope

_MAX_STATEMENTS = 25
_IDLE = OUTPUT | {Kind.SLEEP, Kind.RANDOM}
_RANDOM = frozenset({Kind.RANDOM})
_SIZED = frozenset({"range", "rand", "randn", "random", "zeros"})  # take only how many to make
_PACKING = (v.Display, v.DictDisplay, v.FString, v.Formatted, v.Keyword, v.Bound, v.Local, v.Tested)


class Stub(Struct, frozen=True):
    """What a function that does nothing gives back."""

    result: Id  # the last value that it returns; NONE if there is none
    is_random: bool
    uses_inputs: bool  # it echoes or tests them, without working on them
    made_up: Id  # a reference to something with a name such as `SAMPLE_ROWS`; else NONE
    is_lookup: bool = False  # an input only picks an entry of a table that is written out


def as_stub(program: Program, function: Scope, depth: int = 2) -> Stub | None:
    """What a function gives, if it neither does anything nor computes from its inputs."""
    if not _may_be_idle(program, function) or not _is_idle(program, function, depth):
        return None
    memos = {function.path(write.holder) for write in plain_writes(function) if _is_memo(write)}
    results = [
        result
        for result in function.body.returns
        if result != NONE and not _is_item_of(function, result, memos)
    ]
    real = [result for result in results if not _is_bail_out(program, function, result)]
    if results and len(real) != 1 and len(set(map(function.source, real))) != 1:
        return None
    used = filled_sources(function, *real)
    made_up = next((source for source in used if _is_made_up(program, function, source)), NONE)
    if len(real) == 1 and _is_table_lookup(program, function, real[0]):
        return Stub(real[0], False, True, made_up, is_lookup=True)
    is_random = any(
        action_of(program, function, call_id, _RANDOM) for call_id, _ in function.each(used, v.Call)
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
    return Stub(real[-1] if real else NONE, is_random, bool(inputs) or real != results, made_up)


def _is_table_lookup(program: Program, function: Scope, value_id: Id) -> bool:
    """`RATES[code]` or `RATES.get(code, 1.0)`, of a dict that is written out and never changed."""
    read = function.values[function.origin(value_id)]
    if type(read) is v.Call and function.last_name(read.func) == "get":
        read = function.values[read.func]
    elif type(read) is not v.Subscript:
        return False
    base = getattr(read, "base", NONE)
    table = only(constants(program, function, base))
    is_given = any(function.each(sources(function, base), v.Param))
    return type(table) is Items and bool(table.values) and not is_given


def _may_be_idle(program: Program, function: Scope) -> bool:
    """By size and spelling alone, which rules out nearly every function."""
    body = function.body
    if len(body.statements) > _MAX_STATEMENTS or not (body.returns or body.falls_through):
        return False
    if body.yields or body.outer_writes or body.definitions:
        return False
    idle, conversions = spellings_of(program, _IDLE)[0], program.knowledge.load(Effects).conversions
    for call_id, call in function.calls():
        name = function.last_name(call_id)
        is_plain = name in conversions or name in idle or name in MUTATORS or name[:1].isupper()
        if not is_plain and not _is_made_up(program, function, call.func):
            return False
    return True


def _is_idle(program: Program, function: Scope, depth: int) -> bool:
    """Whether it changes only its own containers, and its calls only log, wait or convert."""
    writes = [write for write in plain_writes(function) if not write.is_in_place]
    if not all(_is_written_out(function, write.holder) or _is_memo(write) for write in writes):
        return False
    rest = set(function.body.calls) - {write.at for write in writes}
    return all(_is_idle_call(program, function, call_id, depth) for call_id in sorted(rest))


def _is_memo(write: Write) -> bool:
    """Whether it stores the result in a mapping from which the function also answers."""
    scope, returns = write.scope, write.scope.body.returns
    is_result = not write.method and scope.origin(write.value) in map(scope.origin, returns)
    return is_result and any(
        _is_item_of(scope, result, {scope.path(write.holder)}) for result in returns
    )


def _is_item_of(function: Scope, value_id: Id, mappings: set[str]) -> bool:
    item = function.get(function.origin(value_id), v.Subscript)
    return item is not None and function.path(item.base) in mappings


def _is_written_out(function: Scope, value_id: Id) -> bool:
    return isinstance(function.values[function.origin(value_id)], (v.Display, v.DictDisplay))


def _is_idle_call(program: Program, function: Scope, call_id: Id, depth: int) -> bool:
    call, name = function.values[call_id], function.last_name(call_id)
    assert type(call) is v.Call
    if name == "get" and (method := function.get(call.func, v.Attr)):
        holder = function.origin(method.base)
        is_given = function.get(holder, v.Param) or function.source(holder).startswith("request.")
        is_key = bool(is_given) and not call.keywords and "/" not in function.source(call_id)
        return (
            is_key
            or _is_written_out(function, holder)
            or _is_table_lookup(program, function, call_id)
        )
    if name[:1].isupper():
        return function.body.statements[function.statement_of(call_id)].kind != "expr"
    if action_of(program, function, call_id, _IDLE):
        return True
    called = [step.callee for step in steps_in(program, Region.call(function, call_id))]
    if not called:
        return name in program.knowledge.load(Effects).conversions
    return depth > 0 and all(as_stub(program, callee, depth - 1) for callee in called)


def _is_bail_out(program: Program, function: Scope, result: Id) -> bool:
    """A `return` in a handler, or an early one that is passed only if some arguments are there."""
    context = next(function.contexts(function.values[result]), None)
    if context is None or context.kind is not Within.TEST or not context.holds:
        return context is not None and context.kind is Within.HANDLER
    return all(
        compare.ops == ["is"] and not needed.holds
        if (compare := needed.scope.get(needed.test, v.Compare))
        else needed.holds
        for needed in implied(program, function, context.value, False)
    )


def _inputs(program: Program, function: Scope, used: list[Id]) -> set[Id]:
    """The parameters and the changeable state among some values."""
    callees = {call.func for _, call in function.each(used, v.Call)}
    receivers = [method.base for _, method in function.each(sorted(callees), v.Attr)]
    called_on = sources(function, *filter(function.method_of_self, receivers))
    found = {number for number, _ in function.each(used, v.Param) if number not in called_on}
    for read, outer in function.each(used, v.Outer):
        is_variable = read not in callees and outer.name[:1].isupper() == outer.name.isupper()
        if (
            is_variable
            and assigned_values(program, function, read)
            and constants(program, function, read) == ANY_VALUE
        ):
            found.add(read)
    return found


def _only_echoes(
    program: Program,
    function: Scope,
    results: list[Id],
    used: list[Id],
    inputs: set[Id],
    is_random: bool,
) -> bool:
    """Whether inputs are at most copied into a result that is otherwise made up."""
    tainted, conversions = set(inputs), program.knowledge.load(Effects).conversions
    for source in used:
        value = function.values[source]
        if tainted.isdisjoint(inflows(value)):
            continue
        name = function.last_name(source)
        if type(value) is v.Call and (name in _SIZED or _is_made_up(program, function, value.func)):
            continue
        is_packed = type(value) is v.Call and (name[:1].isupper() or name in conversions)
        if not (is_packed or isinstance(value, (*_PACKING, v.Attr, v.Subscript, v.Slice))):
            return is_random and isinstance(value, (v.Element, v.Comprehension))
        tainted.add(source)
    shapes = (function.values[function.origin(result)] for result in results if result in tainted)
    return all(_has_invented_part(function, shape, tainted) for shape in shapes)


def _has_invented_part(function: Scope, shape: v.Value, tainted: set[Id]) -> bool:
    if type(shape) is v.Call:
        name = function.last_name(shape.func)
        parts = [*shape.args, *shape.keywords] if name[:1].isupper() or name == "jsonify" else []
    else:
        parts = getattr(shape, "parts", None) or getattr(shape, "items", [])
    inner = (function.values[function.origin(part)] for part in parts)
    return not tainted.issuperset(parts) or any(
        _has_invented_part(function, part, tainted) for part in inner
    )


def _is_decided_by_inputs(function: Scope, results: list[Id], used: list[Id]) -> bool:
    """Whether a test picks the result, or what goes into it."""
    if any(function.each(used, v.Choice)) or any(function.each(used, v.Compare)):
        return True
    return (function.body.falls_through and bool(results)) or any(
        context.kind is Within.TEST
        for source in used
        if len(results) == 1 or source not in results
        for context in function.contexts(function.values[source])
        if not isinstance(function.values[source], (v.Tested, v.OneOf))
    )


def _is_made_up(program: Program, function: Scope, value_id: Id) -> bool:
    value = function.values[value_id]
    if not isinstance(value, (v.Outer, v.Attr, v.Local)) or value.name == "sample":
        return False
    return has_word(value.name, lexicon(program).stand_ins.made_up)
