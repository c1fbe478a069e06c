"""Requests that change something, repeated with nothing to mark them as repeats."""

import re
from collections.abc import Iterator

from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import has_word, says, words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import NETWORK, Effect, Effects, effects
from smellscan.dataflow.reach import Region, below
from smellscan.dataflow.slices import filled_sources, sources, words_in
from smellscan.dataflow.strings import text_of
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import (
    keyed_values,
    live_callers,
    scopes_calling,
    shipped_scopes,
)
from smellscan.rules.reliability._knowledge import Reliability, new_ids
from smellscan.rules.reliability._retries import Retry, retries_in
from smellscan.rules.wording import named

_ADDRESSES = ("url", "path", "endpoint")
_HELP = "make one idempotency key before the first attempt and send it with each, or do not retry"


class Spared(Reason):
    """See the rule's page."""

    READ_ONLY = "read-only"
    WEBHOOK = "webhook"


class UnsafeRetry(ProgramRule):
    """Finds retries, the POSTs that they reach, and where any idempotency key is made."""

    name = "unsafe-retry"
    family = "reliability"
    level = Level.WARNING
    preview = True
    tables = (Effects, Reliability, Lexicon)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check each retry."""
        seen = set()
        for scope in shipped_scopes(module):
            for retry in retries_in(program, scope):
                if retry.attempt not in seen:
                    seen.add(retry.attempt)
                    yield from self._check_retry(program, retry)
        for scope in scopes_calling(module, "Retry"):
            yield from self._check_adapter(program, scope)

    def _check_retry(self, program: Program, retry: Retry) -> Iterator[Finding | Exemption]:
        reason = None
        for effect in effects(program, retry.attempt, NETWORK, depth=3):
            is_retried = retry.judged is None or effect.start in retry.judged
            for site in _posts(program, effect) if is_retried else ():
                fresh = _fresh_key(program, retry, effect)
                if fresh or not _has_key(program, retry, effect, site):
                    reason = _excuse(program, effect, site)
                    if reason is None:
                        yield self._finding(retry, effect, site, fresh)
                        return
        if reason:
            yield self.exempt(reason, retry.location)

    def _finding(
        self, retry: Retry, effect: Effect, site: CallSite | None, fresh: Place | None
    ) -> Finding:
        what = "a payment call" if effect.action.is_payment else "a POST"
        key = "a new idempotency key each time" if fresh else "no idempotency key"
        helper, made = retry.mechanism, fresh[0].head(fresh[1]) if fresh else None
        evidence = [
            Evidence("the attempt is repeated from here", helper) if helper else None,
            Evidence(f"{named(site.scope)} asks for a POST", site.scope.head(site.id))
            if site
            else None,
            *(Evidence(f"it calls {named(step.callee)}", step.location) for step in effect.chain),
            Evidence(f"`{effect.scope.quote(effect.item)}` is sent again", effect.location),
            Evidence("this key is made anew for each attempt", made) if made else None,
        ]
        return self.finding(
            f"{what} in {named(effect.scope)} is retried with {key}, so a timeout after the server "
            "has acted makes it act twice",
            retry.location,
            evidence=filter(None, evidence),
            help=_HELP,
            subject=effect.scope.qualname,
        )

    def _check_adapter(self, program: Program, scope: Scope) -> Iterator[Finding | Exemption]:
        """urllib3 leaves POST out of its retries unless it is told otherwise."""
        for call_id, call in scope.calls():
            methods = scope.argument(call, None, "allowed_methods")
            if methods == NONE or "urllib3.Retry" not in dotted_names(program, scope, call_id):
                continue
            listed = words_in(scope, sources(scope, methods)).upper().split()
            is_allowed = "POST" in listed or scope.source(methods) in ("None", "False")
            if not is_allowed or scope.literal(scope.argument(call, None, "read")) in (0, False):
                continue
            users = scopes_calling(scope.module, "post", "request")
            retries = (Retry(Region.whole(user), range(0), scope.head(methods)) for user in users)
            found = [each for retry in retries for each in self._check_retry(program, retry)]
            yield from sorted(found, key=lambda each: isinstance(each, Exemption))[:1]


def _posts(program: Program, effect: Effect) -> Iterator[CallSite | None]:
    """None if a request is itself a POST; else each call that makes it one by an argument."""
    if effect.action.method == "POST" and effect.action.access == "write":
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
        if text_of(program, site.scope, method).upper() == "POST":
            yield site


def _tests_method(scope: Scope, parameter: Id) -> bool:
    """Whether a general request function treats the HTTP methods differently."""
    return any(
        parameter in sources(scope, compare.operands[0])
        and "request" not in words_in(scope, sources(scope, test)).split()
        for test, compare in scope.every(v.Compare)
    )


def _excuse(program: Program, effect: Effect, site: CallSite | None) -> Spared | None:
    if effect.action.is_payment:
        return None
    calls = [(place.scope, place.id) for place in (effect, *effect.chain, site) if place]
    functions = [scope.qualname for scope, _ in calls]
    address = " ".join(_address(program, *call) for call in calls)
    if has_word(" ".join([address, *functions]), lexicon(program).requests.at_least_once):
        return Spared.WEBHOOK
    payload = words_in(effect.scope, filled_sources(effect.scope, effect.id)).split()
    if any(word.startswith("mutation") for word in payload):
        return None
    is_prompt = "model" in payload and not {"messages", "prompt", "input"}.isdisjoint(payload)
    sender = (effect.chain or [effect])[0].scope
    # A private helper that is given its address does what its callers ask.
    is_helper = sender.name.startswith("_") and any(
        word in name for name in sender.body.bindings for word in _ADDRESSES
    )
    sites = live_callers(program, sender) if is_helper else []
    is_asked_to_read = sites and all(_reads(program, [(each.scope, each.id)]) for each in sites)
    return Spared.READ_ONLY if is_prompt or is_asked_to_read or _reads(program, calls) else None


def _reads(program: Program, calls: list[Place]) -> bool:
    """Whether the URL of some calls, or the name of a function that makes one, says so."""
    functions = [words_of(scope.name) for scope, _ in calls if scope.parent]
    address = " ".join(_address(program, *call) for call in calls)
    words = set(words_of(address))
    if not re.search(r"(?<!/)/[a-z]{3}", address):  # the URL is the better witness
        words.update(*functions)
    verbs = lexicon(program).requests.reading_verbs
    is_getter = any(
        len(name) > 1 and name[0] in verbs and "create" not in name for name in functions
    )
    return is_getter or not words.isdisjoint(program.knowledge.load(Reliability).read_only_words)


def _address(program: Program, scope: Scope, call_id: Id) -> str:
    """The words of the URL that a call may be given."""
    call = scope.values[call_id]
    assert type(call) is v.Call
    request = scope.origin(call.args[0]) if call.args else NONE
    if scope.get(request, v.Call) and scope.last_name(request) == "Request":
        return _address(program, scope, request)
    texts = []
    for argument in (*call.args[:2], *(scope.argument(call, None, name) for name in _ADDRESSES)):
        text, name = text_of(program, scope, argument), scope.last_name(argument)
        texts += [text * ("/" in text), name * bool(re.search("url|endpoint", name, re.I))]
    return " ".join(texts)


def _has_key(program: Program, retry: Retry, effect: Effect, site: CallSite | None) -> bool:
    """Whether a key is set anywhere near: in these functions, their callees, callers or class."""
    first = retry.attempt.scope
    near = (
        [caller.scope for caller in live_callers(program, first)]
        if any("header" in name or "kwargs" in name for name in first.body.bindings)
        else []
    )
    for scope in (first, *(step.callee for step in effect.chain), *([site.scope] if site else ())):
        near += [reached.scope for reached in below(program, scope, 1)]
        near += [scope.outer] if scope.parent and scope.outer.kind == "function" else []
        near += (
            [method for method in scope.outer.children if method.name == "__init__"]
            if scope.owner
            else []
        )
    key = lexicon(program).requests.idempotency_key
    return any(says(words_in(scope, range(len(scope.values))), key) for scope in near)


def _fresh_key(program: Program, retry: Retry, effect: Effect) -> Place | None:
    """An idempotency key that is made within the attempt."""
    outer, key = retry.attempt.scope, lexicon(program).requests.idempotency_key
    for reached in below(program, Region(outer, retry.repeated), len(effect.chain) + 1):
        scope = reached.scope
        keys = [value_id for name, value_id in keyed_values(scope) if says(name, key)]
        for minted in new_ids(program, scope, sources(scope, *keys)):
            if scope is not outer or minted in retry.repeated:
                return scope, minted
    return None
