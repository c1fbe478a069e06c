"""A password, token or key that reaches a log call."""

import re
from collections.abc import Iterator

from smellscan.analysis.effects import Kind, action_of
from smellscan.analysis.flow.calls import own_targets
from smellscan.analysis.flow.constants import can_run
from smellscan.analysis.flow.secrets import Secret, Secrets, contents, kind_by_name, label_of
from smellscan.analysis.flow.tables import Flow
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.program.tracking import query
from smellscan.rules.base import ProgramRule
from smellscan.rules.security._traces import told

_LOGS = frozenset({Kind.LOG})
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
        for scope in module.scopes:
            suspects = _suspects(program, scope)
            for call_id, call in scope.calls() if suspects else ():
                yield from self._check_call(program, scope, call_id, call, suspects)

    def _check_call(
        self, program: Program, scope: Scope, call_id: Id, call: v.Call, suspects: set[Id]
    ) -> Iterator[Finding]:
        if not any(call.func < one < call_id for one in suspects):
            return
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


def _suspects(program: Program, scope: Scope) -> set[Id]:
    """The values that are named like a secret or its holder, and the locals that follow one."""
    found: set[Id] = set()
    names = _suspect_names(program)
    has_secret = False
    for value_id, value in enumerate(scope.values if scope.body.calls else ()):
        kind = type(value)
        if kind is v.Local and has_secret:
            found.add(value_id)
            continue
        name = value.value if kind is v.Const else getattr(value, "name", None)  # type: ignore[union-attr]
        if type(name) is str and len(name) < 40 and (rank := names[name]):
            found.add(value_id)
            has_secret = has_secret or rank > 1
    return found


class _Ranks(dict[str, int]):
    """For each name: 2 if it suggests a secret, 1 a holder of secrets, else 0."""

    def __init__(self, program: Program) -> None:
        table = program.knowledge.load(Secrets)
        self._program = program
        self._words = re.compile("|".join(table.words), re.IGNORECASE)
        self._holders = re.compile(table.patterns["holders"])

    def __missing__(self, name: str) -> int:
        is_secret = self._words.search(name) and (
            kind_by_name(self._program, name)[0]
            or name in ("get_secret_value", "getpass")
            or name.endswith("_KEY")
        )
        self[name] = 2 if is_secret else int(bool(self._holders.search(name)))
        return self[name]


@query(on_cycle=None)
def _suspect_names(program: Program) -> _Ranks:
    return _Ranks(program)  # it depends on the tables alone, so it may fill as it is used


def _logged_arguments(
    program: Program, scope: Scope, call_id: Id, depth: int
) -> Iterator[tuple[Id, tuple[Evidence, ...]]]:
    """The arguments that a call logs, itself or through the project's functions, and how."""
    call, name = scope.values[call_id], scope.last_name(call_id)
    assert isinstance(call, v.Call)
    if action_of(program, scope, call_id, _LOGS):
        func = scope.path(call.func)
        if name not in _NOT_LOGS or "log" in func.lower():
            logged = (Evidence(f"logged by `{func or name}`", scope.head(call_id)),)
            words = [word.value for _, word in scope.each(call.keywords, v.Keyword)]
            yield from ((one, logged) for one in (*call.args, *words))
        return
    if (
        not depth
        or not program.project.paths_with("def:" + name)
        or not _hands_on(program, scope, call, depth)
    ):
        return
    for site in own_targets(program, scope, call_id):
        for number, argument in site.match().passed:
            # Under a secret's name, it is reported in the function that logs it.
            is_named = kind_by_name(program, label_of(site.callee, number))[1]
            if not is_named and (onward := _logging_of(program, site.callee, number, depth - 1)):
                yield argument, (Evidence(f"passed to `{name}`", scope.head(argument)), *onward)


def _hands_on(program: Program, scope: Scope, call: v.Call, depth: int) -> bool:
    """Whether resolving a call is worthwhile: it is inside a wrapper, or a secret is near."""
    names = _suspect_names(program)
    arguments = [*call.args, *(word.value for _, word in scope.each(call.keywords, v.Keyword))]
    return depth < _MAX_WRAPPERS or any(
        names[label_of(scope, one) or scope.last_name(one)] > 1
        or scope.last_name(one) == "headers"
        or isinstance(scope.values[scope.origin(one)], (v.FString, v.DictDisplay))
        for one in arguments
    )


@query(on_cycle=())
def _logging_of(program: Program, function: Scope, number: int, depth: int) -> tuple[Evidence, ...]:
    """How a function logs the whole of a parameter; empty if it does not."""
    name = function.header.parameters[number].name
    for call_id, call in function.calls():
        inside = range(call.func + 1, call_id)
        is_given = any(function.last_name(one) == name for one in inside)
        for argument, onward in (
            _logged_arguments(program, function, call_id, depth) if is_given else ()
        ):
            shown = contents(program, function, argument)
            if number in shown.parameters:
                return onward
    return ()
