"""A password, token or key that reaches a log call."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.effects import Kind, action_of
from smellscan.dataflow.trace.calls import arguments_of
from smellscan.dataflow.trace.model import told
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule
from smellscan.rules.security._suspects import suspects
from smellscan.rules.security._taint.calls import own_targets
from smellscan.rules.security._taint.secrets import (
    Secret,
    Secrets,
    contents,
    kind_by_name,
    label_of,
)
from smellscan.rules.security._taint.tables import Flow

_LOGS = frozenset({Kind.LOG})
_LEVELS = frozenset(
    {"debug", "info", "warning", "warn", "error", "exception", "critical", "fatal", "log", "trace"}
)
_NOT_LOGS = ("flash", "success", "warn")  # these may be meant for the user's eyes
_MAX_WRAPPERS = 3


class LoggedSecret(ProgramRule):
    """See rules/security/logged-secret.md."""

    name = "logged-secret"
    family = "security"
    level = Level.WARNING
    tags = ("CWE-532", "external/cwe/cwe-532")
    security_severity = 7.5
    tables = (Secrets, Flow)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        if module.is_test:
            return
        index, table = module.facts.index, suspects(program)
        logging = {number for name in _LEVELS for number in index.get("call:" + name, ())}
        for scope in module.scopes:
            has_secret = table.has_variable(scope)
            for call_id, call in scope.calls() if has_secret or scope.number in logging else ():
                is_candidate = has_secret or scope.last_name(call_id) in _LEVELS
                if is_candidate and table.among(scope, call):
                    yield from self._check_call(program, scope, call_id)

    def _check_call(self, program: Program, scope: Scope, call_id: Id) -> Iterator[Finding]:
        for argument, onward in _logged_arguments(program, scope, call_id, _MAX_WRAPPERS):
            secret = contents(program, scope, argument).secret
            if secret and can_run(program, scope, call_id):
                yield self._finding(scope, call_id, secret, onward)
                return

    def _finding(
        self, scope: Scope, call_id: Id, secret: Secret, onward: tuple[Evidence, ...]
    ) -> Finding:
        start = Evidence(f"`{secret.name}` holds {secret.kind}", secret.scope.head(secret.id))
        return self.finding(
            f"`{secret.name}` is written to the log, so its readers get {secret.kind}",
            scope.head(call_id),
            trace=[start, *told(secret.steps), *onward],
            help="leave it out, or log only whether it is set or its last four characters",
            subject=secret.name,
        )


def _logged_arguments(
    program: Program, scope: Scope, call_id: Id, depth: int
) -> Iterator[tuple[Id, tuple[Evidence, ...]]]:
    """The arguments that a call logs, itself or through the project's functions, and how."""
    call, name = scope.values[call_id], scope.last_name(call_id)
    assert type(call) is v.Call
    if action_of(program, scope, call_id, _LOGS):
        func = scope.path(call.func)
        if name not in _NOT_LOGS or "log" in func.lower():
            logged = (Evidence(f"logged by `{func or name}`", scope.head(call_id)),)
            yield from ((argument, logged) for argument in arguments_of(scope, call))
        return
    for site in own_targets(program, scope, call_id) if depth else ():
        for number, argument in site.match().passed:
            # Under a secret's name, it is reported in the function that logs it.
            is_named = kind_by_name(program, label_of(site.callee, number))[1]
            if not is_named and (onward := _logging_of(program, site.callee, number, depth - 1)):
                yield argument, (Evidence(f"passed to `{name}`", scope.head(argument)), *onward)


@query(on_cycle=())
def _logging_of(program: Program, function: Scope, number: int, depth: int) -> tuple[Evidence, ...]:
    """How a function logs the whole of a parameter; empty if it does not."""
    name = function.header.parameters[number].name
    for call_id, call in function.calls():
        if name in map(function.last_name, range(call.func + 1, call_id)):
            for argument, onward in _logged_arguments(program, function, call_id, depth):
                if number in contents(program, function, argument).parameters:
                    return onward
    return ()
