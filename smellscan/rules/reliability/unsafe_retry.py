"""Requests that change something, repeated with nothing to mark them as repeats."""

import re
from collections.abc import Iterator

from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import says, words_of
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import NETWORK, Effect, Effects, effects
from smellscan.dataflow.effects_table import text_of
from smellscan.dataflow.reach import Region, steps
from smellscan.dataflow.slices import filled_sources, sources, words_in
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import (
    Place,
    defining_value,
    is_conditional,
    keyed_values,
    live_callers,
    scopes_calling,
    shipped_scopes,
)
from smellscan.rules.reliability._knowledge import Reliability, is_only_a_default, new_ids
from smellscan.rules.reliability._retries import Retry, retries_in
from smellscan.rules.wording import named

_ADDRESSES = ("url", "path", "endpoint")
_HELP = "make one idempotency key before the first attempt and send it with each, or do not retry"


class UnsafeRetry(ProgramRule):
    """Finds retries, the POSTs that they reach, and where any idempotency key is made."""

    name = "unsafe-retry"
    family = "reliability"
    level = Level.WARNING
    tables = (Effects, Reliability, Lexicon)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each retry."""
        seen = set()
        for scope in shipped_scopes(module):
            for retry in retries_in(program, scope):
                if retry.attempt not in seen:
                    seen.add(retry.attempt)
                    yield from self._check_retry(program, retry)
        for scope in scopes_calling(module, "Retry"):
            yield from self._check_adapter(program, scope)

    def _check_retry(self, program: Program, retry: Retry) -> Iterator[Finding]:
        for effect in effects(program, retry.attempt, NETWORK, depth=3):
            for site in _posts(program, effect):
                if _is_read_only(program, effect, site):
                    continue
                scopes = _involved(retry, effect, site)
                fresh = _fresh_key(program, retry, effect)
                if fresh or not _has_key(program, scopes):
                    yield self._finding(retry, effect, site, fresh)
                    return

    def _finding(
        self, retry: Retry, effect: Effect, site: CallSite | None, fresh: Place | None
    ) -> Finding:
        what = "a payment call" if effect.action.is_payment else "a POST"
        key = "a new idempotency key each time" if fresh else "no idempotency key"
        evidence = [Evidence("the attempt is repeated from here", retry.mechanism)] * bool(
            retry.mechanism
        )
        if site:
            evidence.append(
                Evidence(f"{named(site.scope)} asks for a POST", site.scope.head(site.id))
            )
        evidence += [
            Evidence(f"it calls {named(one.callee)}", one.location) for one in effect.chain
        ]
        evidence.append(
            Evidence(f"`{effect.scope.quote(effect.item)}` is sent again", effect.location)
        )
        if fresh:
            evidence.append(
                Evidence("this key is made anew for each attempt", fresh[0].head(fresh[1]))
            )
        return self.finding(
            f"{what} in {named(effect.scope)} is retried with {key}, so a timeout after the server "
            "has acted makes it act twice",
            retry.location,
            evidence=evidence,
            help=_HELP,
            subject=effect.scope.qualname,
        )

    def _check_adapter(self, program: Program, scope: Scope) -> Iterator[Finding]:
        """urllib3 leaves POST out of its retries unless it is told otherwise."""
        for call_id, call in scope.calls():
            methods = scope.argument(call, None, "allowed_methods")
            if methods == NONE or "urllib3.Retry" not in dotted_names(program, scope, call_id):
                continue
            listed = words_in(scope, sources(scope, methods)).upper().split()
            is_allowed = "POST" in listed or scope.source(methods) in ("None", "False")
            if not is_allowed or scope.literal(scope.argument(call, None, "read")) in (0, False):
                continue
            for user in scopes_calling(scope.module, "post", "request"):
                retry = Retry(Region.whole(user), range(0), scope.head(methods))
                if finding := next(self._check_retry(program, retry), None):
                    yield finding
                    return


def _posts(program: Program, effect: Effect) -> Iterator[CallSite | None]:
    """None if a request is itself a POST; else each call that makes it one by an argument."""
    if effect.action.method == "POST":
        yield None
    scope, call = effect.scope, effect.scope.get(effect.id, v.Call)
    if effect.action.method or call is None or scope.last_name(effect.id) != "request":
        return
    parameter = scope.origin(scope.argument(call, 0, "method"))
    if scope.get(parameter, v.Param) is None or _tests_method(scope, parameter):
        return
    last = effect.chain[-1] if effect.chain else None
    for site in callees(program, last.scope, last.id) if last else live_callers(program, scope):
        method = site.match().argument(parameter) if site.callee is scope else NONE
        if text_of(site.scope, method).upper() == "POST":
            yield site


def _tests_method(scope: Scope, parameter: Id) -> bool:
    """Whether a general request function treats the HTTP methods differently."""
    return any(
        parameter in sources(scope, compare.operands[0])
        and "request" not in words_in(scope, sources(scope, one)).split()
        for one, compare in scope.each(range(len(scope.values)), v.Compare)
    )


def _is_read_only(program: Program, effect: Effect, site: CallSite | None) -> bool:
    if effect.action.is_payment:
        return False
    if effect.action.access != "write" and effect.action.method:
        return True  # a library call known to change nothing
    calls = [(effect.scope, effect.id), *((one.scope, one.id) for one in effect.chain)]
    calls += [(site.scope, site.id)] if site else []
    functions = [scope.name for scope, _ in calls if scope.parent]
    address = " ".join(_address(program, *place) for place in calls)
    words = words_of(address)
    if not re.search(r"(?<!/)/[a-z]{3}", address):  # the URL is the better witness
        words += words_of(" ".join(functions))
    read_only = program.knowledge.load(Reliability).read_only_words
    payload = words_in(effect.scope, filled_sources(effect.scope, effect.id)).split()
    if "model" in payload and not {"messages", "prompt", "input"}.isdisjoint(payload):
        return True
    if any(word.startswith("mutation") for word in payload):
        return False
    is_getter = any(_is_getter(program, name) for name in functions)
    is_read = is_getter or any(word in read_only for word in words)
    return is_read or _serves_only_getters(program, (effect.chain or [effect])[0].scope)


def _serves_only_getters(program: Program, function: Scope) -> bool:
    """Whether a private helper is given its address, and only by calls that read."""
    if function.kind != "function" or not function.name.startswith("_"):
        return False
    if not any(word in one.name for one in function.header.parameters for word in _ADDRESSES):
        return False
    read_only = frozenset(program.knowledge.load(Reliability).read_only_words)
    sites = live_callers(program, function)
    return bool(sites) and all(
        _is_getter(program, site.scope.name)
        or not read_only.isdisjoint(words_of(_address(program, site.scope, site.id)))
        for site in sites
    )


def _is_getter(program: Program, name: str) -> bool:
    words, verbs = words_of(name), lexicon(program).requests.reading_verbs
    return len(words) > 1 and words[0] in verbs and "create" not in words


def _address(program: Program, scope: Scope, call_id: Id) -> str:
    """The words of the URL that a call may be given."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    request = scope.origin(call.args[0]) if call.args else NONE
    if scope.get(request, v.Call) and scope.last_name(request) == "Request":
        return _address(program, scope, request)
    texts = []
    for argument in (*call.args[:2], *(scope.argument(call, None, one) for one in _ADDRESSES)):
        if argument != NONE:
            text = text_of(*defining_value(program, scope, argument))
            name = scope.last_name(argument)
            texts += [text * ("/" in text), name * bool(re.search("url|endpoint", name, re.I))]
    return " ".join(texts)


def _involved(retry: Retry, effect: Effect, site: CallSite | None) -> list[Scope]:
    scopes = [retry.attempt.scope, *(one.callee for one in effect.chain)]
    return [*scopes, site.scope] if site else scopes


def _has_key(program: Program, scopes: list[Scope]) -> bool:
    """Whether a key is set anywhere near: in these functions, their callees, callers or class."""
    near = list(scopes)
    for scope in scopes:
        near += [step.callee for step in steps(program, scope)]
        near += [scope.outer] if scope.parent and scope.outer.kind == "function" else []
        near += (
            [one for one in scope.outer.children if one.name == "__init__"] if scope.owner else []
        )
    first = scopes[0]
    if any("header" in name or "kwargs" in name for name in first.body.bindings):
        near += [site.scope for site in live_callers(program, first)]
    key = lexicon(program).requests.idempotency_key
    return any(says(words_in(one, range(len(one.values))), key) for one in near)


def _fresh_key(program: Program, retry: Retry, effect: Effect) -> Place | None:
    """An idempotency key that is made within the attempt."""
    outer = retry.attempt.scope
    inner = [one.callee for one in effect.chain]
    inner += [one.callee for one in steps(program, outer) if one.id in retry.repeated]
    inner += [step.callee for one in effect.chain for step in steps(program, one.callee)]
    for scope in dict.fromkeys([outer, *inner]):
        for name, value_id in keyed_values(scope):
            if not says(name, lexicon(program).requests.idempotency_key):
                continue
            for minted in new_ids(program, scope, sources(scope, value_id)):
                is_tested = is_conditional(scope, minted)
                is_repeated = scope is not outer or minted in retry.repeated
                if is_repeated and not is_tested and not is_only_a_default(scope, minted):
                    return scope, minted
    return None
