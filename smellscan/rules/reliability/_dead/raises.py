"""A `raise` that never leaves its function, though it is meant to."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.dataflow.effects import OUTPUT, action_of
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.exceptions import Handler, exception_classes, handlers_around, leaves
from smellscan.dataflow.uses import consumers
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import class_names, dotted_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.reliability._dead.model import Dead, DeadLogic, Spared

_SERVER_ERROR = 500
_FIRST_STATUS = 100
_DESCRIBING = ("str", "repr", "type", "format", "format_exc", "exception")


def swallowed_raises(program: Program, scope: Scope) -> Iterator[Dead]:
    """The first such `raise` for each handler, since one clause mends them all."""
    reported: set[int] = set()
    for index, statement in enumerate(scope.body.statements):
        is_abort = statement.kind == "expr" and scope.last_name(statement.operands[0]) == "abort"
        call = (
            scope.get(statement.operands[0], v.Call)
            if is_abort or statement.kind == "raise"
            else None
        )
        if call is None or not any(
            context.kind is Within.TRY for context in scope.contexts(statement)
        ):
            continue
        handler = _catcher(program, scope, statement, call, is_abort=is_abort)
        if handler and handler.statement not in reported:
            dead = _lost_answer(program, handler, statement, call) or _lost_refusal(
                handler, index, call
            )
            if dead:
                yield dead
                reported.update(() if dead.spared else [handler.statement])


def _catcher(
    program: Program, scope: Scope, statement: Statement, call: v.Call, *, is_abort: bool
) -> Handler | None:
    """The clause that is sure to be the first to take an exception."""
    raised = exception_classes(program, scope, call.func)
    for handler in handlers_around(program, scope, statement):
        if is_abort:  # its class depends on the status
            if handler.is_broad:
                return handler
            if not all(
                cls.full_name.startswith(("builtins.", "sqlalchemy.", "json."))
                for cls in handler.classes
            ):
                return None
        elif len(raised) != 1 or not raised[0].bases:
            return None
        elif handler.takes(raised[0]):
            return handler
        elif not all(cls.bases for cls in handler.classes):
            return None
    return None


def _lost_answer(
    program: Program, handler: Handler, statement: Statement, call: v.Call
) -> Dead | None:
    scope = handler.scope
    status = _status(program, scope, call) if handler.is_broad else None
    if status is None or _passes_on(program, handler):
        return None
    given = _statuses_in(program, handler)
    if status == 0:
        is_jump = leaves(program, handler) is None
    else:
        is_jump = status >= _SERVER_ERROR or _SERVER_ERROR not in given or status in given
    answer = f"the status {status}" if status else "a successful exit"
    name = scope.last_name(call.func)
    return Dead(
        scope.head(statement),
        f"the function's own handler takes this `{name}` for a failure, so {answer} never gets out",
        "let it pass: add a clause that raises it again, or move it out of the `try`",
        (Evidence("it is caught here", handler.location),),
        Spared.JUMP if is_jump else None,
    )


def _status(program: Program, scope: Scope, call: v.Call) -> int | None:
    """The HTTP status that an exception stands for, or 0 for a successful exit."""
    table = program.knowledge.load(DeadLogic)
    names = class_names(program, scope, call.func) | dotted_names(program, scope, call.func)
    for name in sorted(names & table.fixed.keys()):
        return table.fixed[name]
    first = max(scope.argument(call, 0, "status_code"), scope.argument(call, 0, "code"))
    code = constant(program, scope, first) if first != NONE else 0
    if names & table.exits:
        return 0 if code == 0 else None
    return code if names & table.statuses and type(code) is int and code >= _FIRST_STATUS else None


def _statuses_in(program: Program, handler: Handler) -> set[object]:
    scope = handler.scope
    places = (at for at in handler.body.values if isinstance(scope.values[at], (v.Const, v.Attr)))
    codes = (constant(program, scope, at) for at in places)
    return {min(code, _SERVER_ERROR) for code in codes if type(code) is int}


def _passes_on(program: Program, handler: Handler) -> bool:
    """Whether it raises the exception again, looks into it, or hands it to more than a log."""
    scope, uses = handler.scope, set(handler.exception_uses())
    if any(
        statement.kind == "raise" and statement.operands[0] in (NONE, *uses)
        for statement in handler.body.each_statement()
    ):
        return True
    reads = {at for at in uses if scope.get(at, v.Local)}
    return bool(reads) and any(
        _looks_into(program, scope, at, user) for at, user, _ in consumers(scope, reads)
    )


def _looks_into(program: Program, scope: Scope, at: Id, user: v.Value) -> bool:
    if type(user) is v.Call:
        return scope.last_name(at) not in _DESCRIBING and not action_of(program, scope, at, OUTPUT)
    if type(user) is v.Keyword:
        return user.name != "exc_info"
    return type(user) is not v.Formatted


def _lost_refusal(handler: Handler, index: int, call: v.Call) -> Dead | None:
    """A `raise` that has something to say, skips nothing, and meets a handler that does nothing."""
    scope, statements = handler.scope, handler.scope.body.statements
    if statements[index].kind != "raise" or not scope.arguments(call):
        return None
    if any(statement.kind != "pass" for statement in handler.body.each_statement()):
        return None
    covered = handler.covered.statements
    skipped = {statements[later].kind for later in range(index, covered.stop)}
    contexts = scope.contexts(statements[index])
    is_jump = (
        not skipped <= {"if", "raise"}
        or bool(scope.block(handler.opening, "else"))
        or any(around.kind is Within.LOOP and around.statement in covered for around in contexts)
    )
    name = scope.last_name(call.func)
    return Dead(
        scope.head(statements[index]),
        f"the function's own handler drops this `{name}`, so the check refuses nothing",
        "move the check out of the `try`, into its `else`",
        (Evidence("it is caught here", handler.location),),
        Spared.JUMP if is_jump else None,
    )
