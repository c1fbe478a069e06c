"""Calls to `logging` that bind, and fail once the record is made or formatted."""

from typing import NamedTuple

from smellscan.absence.abstract import classes_with
from smellscan.core.patterns import regex
from smellscan.core.wording import counted
from smellscan.dataflow.records import closed, record_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, is_subclass
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Function, Instance, Type
from smellscan.program.types.stores import stores_in
from smellscan.rules.api._calls.knowledge import CallsTable
from smellscan.rules.wording import listed

_CONVERSION = regex(r"%[-#0 +]*\d*(?:\.\d+)?[hlL]?[diouxXeEfFgGcrsa]")
_OWN_RECORDS = ("call:setLoggerClass", "call:setLogRecordFactory", "def:makeRecord")
_ON_THE_WAY = ("log", "_log", "handle", "process")
_HOOKS = ("filter", "format", "emit")  # those that `logging` calls before it formats a message


class LogSlip(NamedTuple):
    """What is wrong with a log call."""

    message: str
    advice: str
    subject: str
    raises: tuple[str, ...] = ()


def log_slip(program: Program, scope: Scope, call: v.Call, callee: Type) -> LogSlip | None:
    """Values that the message has no places for, or an `extra` that the record refuses."""
    atom = callee[0] if callee and (len(call.args) > 1 or call.keywords) else None
    if type(atom) is not Function or atom.scopes[-1].module.name != "logging":
        return None
    table = program.knowledge.load(CallsTable)
    position = table.log_calls.get(atom.scopes[-1].full_name)
    if position is None or (atom.receiver and atom.receiver.cls.module.name != "logging"):
        return None
    slip = _reserved_keys(program, scope, call, table) or _miscount(program, scope, call, position)
    if slip is None or any(map(program.project.paths_with, _OWN_RECORDS)):
        return None
    return None if _may_be_own_logger(program, atom) else slip


def _may_be_own_logger(program: Program, method: Function) -> bool:
    """Whether a subclass of the project's gets between the call and the record's formatting."""
    logger = method.receiver
    return (logger is not None and not logger.exact) and any(
        not heir.module.is_test
        for name in (method.scopes[-1].name, *_ON_THE_WAY)
        for heir in classes_with(program, name)
        if is_subclass(program, heir, logger.cls)
    )


def _reserved_keys(
    program: Program, scope: Scope, call: v.Call, table: CallsTable
) -> LogSlip | None:
    extra = scope.argument(call, None, "extra")
    record = record_of(program, scope, extra) if extra != NONE else None
    if record is None or table.log_record_keys.isdisjoint(record.keys):
        return None
    content = closed(program, record, lambda way: way.scope is scope and way.at >= extra)
    keys = sorted(table.log_record_keys.intersection(content.required if content else ()))
    if not keys:
        return None
    return LogSlip(
        f"a log record has its own {listed(keys)}, so this `extra` raises KeyError",
        "give the key another name",
        "extra " + " ".join(keys),
        ("KeyError",),
    )


def _miscount(program: Program, scope: Scope, call: v.Call, position: int) -> LogSlip | None:
    text, given = scope.literal(scope.argument(call, position)), call.args[position + 1 :]
    if not (given and type(text) is str) or any(scope.each(given, v.Starred)):
        return None
    rest, places = _CONVERSION.subn("", text.replace("%%", ""))
    if places == len(given) or "%" in rest or "{" in rest:
        return None  # other styles are for a formatter of the project's own to read
    if len(given) == 1 and any(
        type(atom) is Instance and "typing.Mapping" in ancestor_names(program, atom.cls)
        for atom in type_of(program, scope, given[0])
    ):
        return None  # it becomes the record's `args`, for a handler to read
    if any(map(_takes_args, program.project.scopes_with("store:args"))):
        return None
    return LogSlip(
        f"the message has {counted(places, 'placeholder')} for {counted(len(given), 'value')},"
        " so it is never logged",
        "write one `%s` for each value",
        "placeholders",
    )


def _takes_args(hook: Scope) -> bool:
    """Whether a filter or formatter empties a record's `args` without formatting them first."""
    return (
        hook.name in _HOOKS
        and not hook.calls_named("getMessage")
        and any(
            isinstance(hook.get(store.value, v.Value), (v.Const, v.Display))
            for store in stores_in(hook, "args")
        )
    )
