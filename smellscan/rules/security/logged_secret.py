"""A password, token or key that reaches a log call."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions import can_run, consulted
from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.effects import Kind, action_of
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.trace.calls import Tests, may_pass, parameter_tests
from smellscan.dataflow.trace.model import told
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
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
from smellscan.rules.security._void_secrets import (
    is_fallback_of_a_mask,
    is_malformed,
    is_refused,
    is_rejected,
)

_LOGS = frozenset({Kind.LOG})
_LEVELS = frozenset(
    {"debug", "info", "warning", "warn", "error", "exception", "critical", "fatal", "log", "trace"}
)
_NOT_LOGS = ("flash", "success", "warn")  # these may be meant for the user's eyes
_MAX_WRAPPERS = 3


class Spared(Reason):
    """See the rule's page."""

    HANDED_OUT = "handed-out"
    SCREENED = "screened"
    REJECTED = "rejected"
    FALLBACK_OF_A_MASK = "fallback-of-a-mask"


class _Logged(NamedTuple):
    call: Id
    argument: Id
    onward: tuple[Evidence, ...]
    is_screened: bool = False


class LoggedSecret(ProgramRule):
    """See rules/security/logged-secret.md."""

    name = "logged-secret"
    family = "security"
    level = Level.WARNING
    tags = ("CWE-532", "external/cwe/cwe-532")
    security_severity = 7.5
    checks_tests = False
    tables = (Secrets, Flow)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        table = suspects(program)
        calls = scope.calls() if table.has_variable(scope) else scope.calls_named(*_LEVELS)
        for call_id, call in calls:
            if table.among(scope, call):
                yield from self._check_call(program, scope, call_id)

    def _check_call(
        self, program: Program, scope: Scope, call_id: Id
    ) -> Iterator[Finding | Exemption]:
        spared = None
        for logged in _logged_arguments(program, scope, call_id, _MAX_WRAPPERS):
            secret = contents(program, scope, logged.argument).secret
            if not secret or not can_run(program, scope, call_id):
                continue
            if logged.is_screened:
                spared = Spared.SCREENED
            elif _is_handed_out(program, scope, call_id, secret):
                spared = Spared.HANDED_OUT
            elif (
                is_rejected(scope, call_id, secret)
                or is_refused(program, scope, call_id, secret)
                or is_malformed(program, scope, call_id, secret)
            ):
                spared = Spared.REJECTED
            elif is_fallback_of_a_mask(program, secret):
                spared = Spared.FALLBACK_OF_A_MASK
            else:
                yield self._finding(program, scope, call_id, secret, logged.onward)
                return
        if spared:
            yield self.exempt(spared, scope.head(call_id))

    def _finding(
        self,
        program: Program,
        scope: Scope,
        call_id: Id,
        secret: Secret,
        onward: tuple[Evidence, ...],
    ) -> Finding:
        is_shown = scope.module.role is not Role.SHIPPED  # to the one who runs it
        start = Evidence(f"`{secret.name}` holds {secret.kind}", secret.scope.head(secret.id))
        return self.finding(
            f"`{secret.name}` is written to the log, so its readers get {secret.kind}",
            scope.head(call_id),
            level=Level.NOTE
            if is_shown or _may_be_announced(program, scope, call_id, secret)
            else None,
            trace=[start, *told(secret.steps), *onward],
            help="leave it out, or log only whether it is set or its last four characters",
            subject=secret.name,
        )


def _may_be_announced(program: Program, scope: Scope, call_id: Id, secret: Secret) -> bool:
    """Whether a token stands under a caption at info level, and is not known to be another's."""
    if secret.kind not in ("a token", "a secret") or secret.scope is not scope:
        return False
    made = scope.origin(secret.id)
    is_received = type(scope.values[made]) in (v.Subscript, v.Call) and label_of(scope, made)
    caption = program.knowledge.load(Secrets).patterns["caption"]
    texts = (str(text.value) for _, text in scope.each(sources(scope, call_id), v.Const))
    is_info = scope.last_name(call_id) == "info"
    return is_info and not is_received and any(re.search(caption, text) for text in texts)


def _is_handed_out(program: Program, scope: Scope, call_id: Id, secret: Secret) -> bool:
    """Whether a password or token is logged where it is made up, so that its owner learns it."""
    if secret.kind not in ("a password", "a token") or secret.scope is not scope:
        return False
    read = scope.values[secret.id]
    stored = read.refined if isinstance(read, (v.Attr, v.Subscript, v.Outer)) else secret.id
    bound = scope.get(stored, v.Bound)
    if bound is None or bound.value == NONE:
        return False
    if secret.kind == "a token" and stored == secret.id:  # a local one is some user's
        return False
    is_global = type(scope.values[read.base] if type(read) is v.Attr else read) is v.Outer
    is_awaited = (is_global and scope.last_name(call_id) != "debug") or any(
        _shows_unset(scope, *atom, bound.name)
        for test in set(scope.tests(bound)) & set(scope.tests(scope.values[call_id]))
        for atom in atoms_of(scope, *test)
    )
    generators = program.knowledge.load(Secrets).generators
    return is_awaited and any(
        name.startswith(generators)
        for part in consulted(program, scope, bound.value)
        for name in dotted_names(program, part.scope, part.id)
    )


def _shows_unset(scope: Scope, test: Id, holds: bool, path: str) -> bool:
    compare = scope.get(test, v.Compare)
    if compare is None:
        return not holds and scope.path(test) == path
    empty = scope.get(compare.operands[-1], v.Const)
    is_equal = compare.ops in ((["is"], ["=="]) if holds else (["is not"], ["!="]))
    return bool(is_equal and empty and not empty.value) and scope.path(compare.operands[0]) == path


def _logged_arguments(program: Program, scope: Scope, call_id: Id, depth: int) -> Iterator[_Logged]:
    """The arguments that a call logs, itself or through the project's functions, and how."""
    call, name = scope.values[call_id], scope.last_name(call_id)
    assert type(call) is v.Call
    if action_of(program, scope, call_id, _LOGS):
        func = scope.path(call.func)
        if name not in _NOT_LOGS or "log" in func.lower():
            onward = (Evidence(f"logged by `{func or name}`", scope.head(call_id)),)
            yield from (_Logged(call_id, given, onward) for given in scope.arguments(call))
        return
    for site in own_targets(program, scope, call_id) if depth else ():
        for number, argument in site.match().passed:
            # Under a secret's name, it is reported in the function that logs it.
            is_named = kind_by_name(program, label_of(site.callee, number))[1]
            for inner in () if is_named else _loggings_of(program, site.callee, number, depth - 1):
                tests = parameter_tests(site.callee, inner.call)
                if may_pass(program, site, tests):
                    onward = (Evidence(f"passed to `{name}`", scope.head(argument)),)
                    is_screened = inner.is_screened or _is_screened(program, site, tests)
                    yield _Logged(call_id, argument, onward + inner.onward, is_screened)


@query(on_cycle=())
def _loggings_of(program: Program, function: Scope, number: int, depth: int) -> tuple[_Logged, ...]:
    """The calls by which a function logs the whole of a parameter."""
    name = function.header.parameters[number].name
    found = {
        (call_id, logged.is_screened): logged
        for call_id, call in function.calls()
        if name in map(function.last_name, range(call.func + 1, call_id))
        for logged in _logged_arguments(program, function, call_id, depth)
        if number in contents(program, function, logged.argument).parameters
    }
    return tuple(found.values())


def _is_screened(program: Program, site: CallSite, tests: Tests) -> bool:
    """Whether a helper logs only once a test such as `is_sensitive(key)` has failed."""
    helper, screening = site.callee, program.knowledge.load(Secrets).patterns["screening"]
    for test, holds in (atom for whole in tests for atom in atoms_of(helper, *whole)):
        compare = helper.get(test, v.Compare)
        if compare:
            has_failed = compare.ops == ["not in" if holds else "in"]
        else:  # a mere flag may be left unset
            has_failed = not holds and helper.get(helper.origin(test), v.Call) is not None
        is_screen = has_failed and re.search(screening, words_in(helper, sources(helper, test)))
        if is_screen and may_pass(program, site, ((test, not holds),)):
            return True
    return False
