"""Finds the calls that run text."""

import re
from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.records import spread_keywords
from smellscan.dataflow.sinks import Language, Sink, sinks_by_key
from smellscan.dataflow.slices import sources
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.writes.parts import ANY_ITEM, item
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint.model import SCRIPT, SCRIPT_OR_TEXT
from smellscan.rules.security._taint.moves import moves
from smellscan.rules.security._taint.scripts import scripts_among
from smellscan.rules.security._taint.tables import Flow


class SinkCall(Struct, frozen=True):
    """A call that runs text. Unless `is_sure`, it counts only where the text looks the part."""

    scope: Scope
    id: Id
    starts: tuple[Move, ...]
    is_sure: bool
    is_fragment: bool
    driver: str  # its package, where that is known


def sinks_in(program: Program, language: type[Language], module: Module) -> Iterator[SinkCall]:
    """A module's calls that run text other than a literal."""
    table = sinks_by_key(program, language)
    deferring = program.knowledge.load(Flow).deferring
    keys = _keys(program, language)[0]
    names = frozenset(key.removeprefix("call:") for key in module.keys_among(keys))
    for scope in module.scopes_with_any(keys):
        for call_id, call in scope.calls_among(names):
            skipped = deferring.get(scope.last_name(call_id), len(call.args))
            if skipped < len(call.args) and "call:" + scope.last_name(call_id) not in table:
                function, *arguments = call.args[skipped:]
                call = v.Call(0, 0, 0, 0, 0, function, arguments, call.keywords)
            for sink in table.get("call:" + scope.last_name(call.func), ()):
                if found := _recognised(program, language, scope, call_id, call, sink, scope):
                    yield found
                    break
    yield from _called_by_other_names(program, language, module)


@query(on_cycle=(frozenset(), frozenset()))
def _keys(program: Program, language: type[Language]) -> tuple[frozenset[str], frozenset[str]]:
    """The index keys of calling a sink or what may defer to one, and of only naming a sink."""
    table = sinks_by_key(program, language)
    deferring = ("call:" + name for name in program.knowledge.load(Flow).deferring)
    naming = ("use:" + key.removeprefix("call:") for key in table)
    return frozenset((*table, *deferring)), frozenset(naming)


def _called_by_other_names(
    program: Program, language: type[Language], module: Module
) -> Iterator[SinkCall]:
    """The calls of a bound method that is held in a variable: `run = connection.execute`."""
    named = module.keys_among(_keys(program, language)[1])
    for key, sinks in sinks_by_key(program, language).items() if named else ():
        method = key.removeprefix("call:")
        for holder in module.scopes_with("use:" + method) if "use:" + method in named else ():
            for _, bound in holder.every(v.Bound):
                if not holder.get(bound.value, v.Attr) or holder.last_name(bound.value) != method:
                    continue
                for scope, call_id, call in _calls_of(program, holder, bound):
                    direct = v.Call(0, 0, 0, 0, 0, bound.value, call.args, call.keywords)
                    found = _recognised(program, language, scope, call_id, direct, sinks[0], holder)
                    if found:
                        yield found


def _calls_of(
    program: Program, holder: Scope, bound: v.Bound
) -> Iterator[tuple[Scope, Id, v.Call]]:
    """The calls in its module of what an assignment gives to a name."""
    name = bound.name.rpartition(".")[2]
    for scope in holder.module.scopes_with("call:" + name):
        for call_id, call in scope.calls_named(name):
            if (holder, bound.value) in assigned_values(program, scope, call.func):
                yield scope, call_id, call


def _recognised(
    program: Program,
    language: type[Language],
    scope: Scope,
    call_id: Id,
    call: v.Call,
    sink: Sink,
    holder: Scope,
) -> SinkCall | None:
    """The call as a sink, if it is one. `call.func` is a value of `holder`."""
    named = (scope.argument(call, None, keyword) for keyword in sink.keywords)
    given = [text for text in (scope.argument(call, sink.argument), *named) if text != NONE]
    given = [text for text in given if _may_be_built(program, language, scope, text)]
    forwarded = [star.value for _, star in scope.each(call.args[:1], v.Starred)]
    if not given and not forwarded and sink.form != "words":
        return None
    table, func = program.knowledge.load(language), holder.get(call.func, v.Attr)
    names = sorted(dotted_names(program, holder, call.func))
    driver = table.driver_among(names)
    is_sure = any(name in sink.calls for name in names) or (
        "*." + holder.last_name(call.func) in sink.calls and not _is_own(program, scope, call_id)
    )
    if not is_sure:
        if func is None or func.name not in sink.methods or _is_own(program, scope, call_id):
            return None
        if func.name == "query" and driver == "sqlalchemy":
            return None  # it takes entities, and refuses a string that is not in `text()`
        is_spelled_so = re.search(table.receivers, f"{holder.last_name(func.base)}.{func.name}")
        is_likely = bool(is_spelled_so and not callees(program, scope, call_id))
        if sink.driver and driver != sink.driver and (driver or not is_likely):
            return None
        is_sure = bool(driver) or (is_likely and not sink.driver)
    if not can_run(program, scope, call_id):
        return None
    starts = _starts(program, scope, call_id, call, sink, given)
    if sink.form in ("text", "fragment"):
        starts += tuple(Move(scope, argument, (item(sink.argument),)) for argument in forwarded)
    return SinkCall(scope, call_id, starts, is_sure, sink.form == "fragment", driver)


def _may_be_built(program: Program, language: type[Language], scope: Scope, value_id: Id) -> bool:
    """Rules out literals, and an ORM's models and expressions, before anything is resolved."""
    value_id = scope.origin(value_id)
    value = scope.values[value_id]
    if type(value) is v.Call:
        return bool(moves(program, language, scope, value_id, ()))
    root = scope.path(value_id).partition(".")[0]
    is_class = isinstance(value, (v.Outer, v.Attr)) and root[:1].isupper() and not root.isupper()
    return type(value) is not v.Const and not (is_class and scope.last_name(value_id)[-1].islower())


def _is_own(program: Program, scope: Scope, call_id: Id) -> bool:
    """A method of the project's is judged by what it does with the text."""
    sites = callees(program, scope, call_id)
    return bool(sites) and all(
        site.callee.module.in_project and not site.callee.is_placeholder for site in sites
    )


def _starts(
    program: Program, scope: Scope, call_id: Id, call: v.Call, sink: Sink, given: list[Id]
) -> tuple[Move, ...]:
    if sink.form in ("text", "fragment"):
        held = (v.Display, v.DictDisplay)
        return tuple(
            Move(scope, text, (ANY_ITEM,) * isinstance(scope.values[scope.origin(text)], held))
            for text in given
        )
    if sink.form == "words":  # the program and its arguments are the call's own
        stars = scope.each(call.args[:1], v.Starred)
        scripts = scripts_among(program, (scope, call_id), [(scope, word) for word in call.args])
        return (*(Move(scope, star.value, (SCRIPT,)) for _, star in stars), *scripts)
    has_shell = _has_shell(program, scope, call)
    if has_shell is ...:  # a wrapper, whose callers pass a string when they want the shell
        return tuple(Move(scope, argument, (SCRIPT_OR_TEXT,)) for argument in given)
    is_list = any(scope.get(scope.origin(argument), v.Display) for argument in given)
    path = (SCRIPT,) if not has_shell else (item(0),) if is_list else ()
    return tuple(Move(scope, argument, path) for argument in given)


def _has_shell(program: Program, scope: Scope, call: v.Call) -> object:
    """What a call gives for `shell`; `...` if that is not known."""
    flag = scope.argument(call, None, "shell")
    if flag != NONE:
        return constant(program, scope, flag)
    spread = spread_keywords(program, scope, call)
    if spread is None:  # a wrapper that splits a string into arguments does not mean a shell by it
        is_split = "split" in map(scope.last_name, sources(scope, *call.args[:1]))
        is_asked = scope.number in scope.module.facts.index.get("text:shell", ())
        return False if is_split and not is_asked else ...
    flags = [constant(program, *place) for place in spread.values.get("shell", ())]
    return ... if ... in flags else any(flags)
