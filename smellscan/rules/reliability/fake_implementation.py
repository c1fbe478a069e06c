"""Functions on a live path that only pretend to do their job."""

from collections.abc import Iterator
from http import HTTPStatus

from smellscan.conventions.comments import comment_location, comments_of, joined
from smellscan.conventions.docstrings import docstring_of, sentences_of, summary_of
from smellscan.conventions.lexicon import Lexicon, StandIns, lexicon
from smellscan.conventions.words import Phrases, first_word, has_word, says, words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.dataflow.effects import Effects
from smellscan.dataflow.slices import sources, words_in
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.entry_points import entry_point, reached_from
from smellscan.frameworks.listed import EntryPoints
from smellscan.program.calls.callsites import overrides
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import is_protocol, known_ancestors
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import caller_evidence, live_callers
from smellscan.rules.reliability._fallbacks import is_empty
from smellscan.rules.reliability._stubs import Stub, as_stub
from smellscan.rules.wording import named


class Spared(Reason):
    """See the rule's page."""

    STAND_IN = "stand-in"
    REFUSES = "refuses"
    DEFAULT = "default"


class FakeImplementation(ProgramRule):
    """Finds stubs, then asks whether they claim to be more and who relies on them."""

    name = "fake-implementation"
    family = "reliability"
    level = Level.NOTE
    checks_tests = False
    tables = (Effects, EntryPoints, Lexicon)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each function."""
        is_ordinary = scope.kind == "function" and not scope.name.startswith("__")
        stub = as_stub(program, scope) if is_ordinary else None
        if stub is None:
            return
        words, misleads = lexicon(program).stand_ins, _misleads(program, scope, stub)
        proof = _admission(words, scope, stub)
        if misleads:
            proof = proof or _broken_promise(program, scope, stub) or _hint(words, scope, stub)
        if proof and (live_callers(program, scope) or entry_point(program, scope)):
            if reason := _excuse(program, scope):
                yield self.exempt(reason, scope.name_location)
            else:
                finding = self._finding(program, scope, stub, proof)
                yield finding if misleads else self.tentative(finding)

    def _finding(self, program: Program, function: Scope, stub: Stub, proof: Evidence) -> Finding:
        sites = live_callers(program, function)
        count = len({site.scope for site in sites})
        audience = counted(count, "caller") if count else "its users"
        evidence = [proof]
        claim = f"has no effect, so the work that {audience} asked for is never done"
        if stub.result != NONE:
            result = function.origin(stub.result)
            given = "random numbers" if stub.is_random else f"`{function.quote(result, 40)}`"
            claim = (
                f"does no work and returns {given}, which looks like a real answer to {audience}"
            )
            evidence.append(Evidence("the result is made up", function.head(stub.result)))
        evidence += caller_evidence(sites, "relies on it")
        reached = reached_from(program, function)
        if reached and reached[0].kind != "module":
            entry = reached[0].scope
            evidence.append(
                Evidence(f"it runs for the entry point {named(entry)}", entry.name_location)
            )
        return self.finding(
            f"{named(function)} {claim}",
            function.name_location,
            evidence=evidence,
            help="implement it, or raise `NotImplementedError` so that the gap shows",
            extent=function.extent,
            subject=function.qualname,
        )


def _misleads(program: Program, function: Scope, stub: Stub) -> bool:
    """Whether the product claims a success, gives data, or tells its own code that there is none.

    To give nothing only leaves a gap, and an empty list may be all that a client needs.
    """
    if stub.result == NONE or function.module.role is Role.SCRIPT:
        return False
    if const := function.get(function.origin(stub.result), v.Const):
        return bool(const.value)
    return not is_empty(program, function, stub.result) or bool(live_callers(program, function))


def _excuse(program: Program, function: Scope) -> Spared | None:
    words = lexicon(program).stand_ins
    name = f"{function.module.path} {function.qualname}"
    if function.module.role is Role.EXAMPLE or has_word(name, words.made_up | words.inert):
        return Spared.STAND_IN
    if says(f"{_prose(function)} {summary_of(function.owner or function)}", words.dry_run):
        return Spared.STAND_IN
    returned, everything = sources(function, *function.body.returns), range(len(function.values))
    is_refusal = any(function.literal(part) is False for part in returned)  # the reason is logged
    said = words_in(function, everything if is_refusal else returned)
    if _answers_with_failure(function):
        return Spared.REFUSES
    if says(said, words.refusal) or "not supported" in words_in(function, everything):
        return Spared.REFUSES
    return Spared.DEFAULT if _is_default(program, function) else None


def _answers_with_failure(function: Scope) -> bool:
    """Whether its last reply has the HTTP status for "not implemented"."""
    parts = sources(function, *function.body.returns[-1:])
    return any(function.literal(part) == HTTPStatus.NOT_IMPLEMENTED for part in parts)


def _is_default(program: Program, function: Scope) -> bool:
    """Whether other code is meant to take its place."""
    cls, marks = function.owner, ("abstract", "overload", "hook", "singledispatch")
    prose = f"{_prose(function)} {docstring_of(cls or function)}"
    if says(prose, lexicon(program).stand_ins.extension_point):
        return True
    if any(name.startswith(marks) for name in function.decorator_names):
        return True
    return cls is not None and (
        is_protocol(program, cls)
        or any(not other.module.is_test for other in overrides(program, cls, function.name))
    )


def _prose(function: Scope) -> str:
    return f"{docstring_of(function)} {joined(comments_of(function))}"


def _measures(words: StandIns, verb: str) -> bool:
    return verb in words.measure_verbs or verb in words.fetch_verbs


def _promises(words: StandIns, verb: str) -> bool:
    return verb in words.effect_verbs or verb in words.check_verbs or _measures(words, verb)


def _admission(words: StandIns, function: Scope, stub: Stub) -> Evidence | None:
    verb = first_word(function.name)
    gives_nothing = stub.result == NONE or function.source(function.origin(stub.result)) == "None"
    if gives_nothing and (not _promises(words, verb) or "log" in words_of(function.name)):
        return None  # a hook may have nothing to do, and for `store_log` a log line is the work
    phrases = words.admission
    if found := _comment_saying(function, phrases) or _docstring_saying(function, phrases):
        return found
    if stub.made_up != NONE and (stub.is_random or _measures(words, verb)):
        name = function.last_name(stub.made_up)
        return Evidence(f"the result comes from `{name}`", function.head(stub.made_up))
    return None


def _hint(words: StandIns, function: Scope, stub: Stub) -> Evidence | None:
    """A weak admission in a comment, in a function that ignores its inputs or invents a reading."""
    parameters = function.header.parameters[bool(function.receiver) :]
    has_inputs = any(parameter.kind not in VARIADIC for parameter in parameters)
    measures = _measures(words, first_word(function.name))
    is_reading = stub.is_random and (measures or bool(function.decorator_names))
    is_formatter = stub.uses_inputs and function.get(function.origin(stub.result), v.FString)
    ignores_inputs = has_inputs and not (stub.is_lookup or is_formatter)
    return _comment_saying(function, words.weak_admission) if ignores_inputs or is_reading else None


def _docstring_saying(function: Scope, phrases: Phrases) -> Evidence | None:
    for text in sentences_of(function):
        if says(text, phrases):
            return Evidence(f'the docstring admits it: "{text[:100]}"', function.name_location)
    return None


def _comment_saying(function: Scope, phrases: Phrases) -> Evidence | None:
    """One between the lines of a literal speaks of that part of the data, not of the function."""
    literals = [literal for _, literal in function.every(v.Display, v.DictDisplay)]
    for comment in comments_of(function):
        is_inside = any(each.line < comment.line < each.end_line for each in literals)
        if not is_inside and says(comment.text, phrases):
            place = comment_location(function.module, comment)
            return Evidence(f'a comment admits it: "{comment.text[:100]}"', place)
    return None


def _broken_promise(program: Program, function: Scope, stub: Stub) -> Evidence | None:
    words, verb = lexicon(program).stand_ins, first_word(function.name)
    if stub.is_lookup or not _promises(words, verb) or words_of(function.name)[-1] in words.texts:
        return None
    takes_nothing = len(function.header.parameters) <= bool(function.receiver)
    if takes_nothing or says(_prose(function), words.not_needed):
        return None
    result = function.origin(stub.result)
    is_true = function.literal(result) is True
    if stub.is_random:
        is_broken = _measures(words, verb) and not has_word(function.name, words.random_by_nature)
        is_broken = is_broken and not stub.uses_inputs
    elif verb in words.effect_verbs:
        texts = [at for at, _ in function.every(v.Const)]
        is_broken = is_true or has_word(words_in(function, texts), words.success)
    elif verb in words.check_verbs:
        raises = any(
            statement.kind in ("raise", "assert") for statement in function.body.statements
        )
        is_broken = is_true and not stub.uses_inputs and not raises
    else:
        is_data = bool(getattr(function.get(result, v.Value), "items", None))
        is_broken = verb in words.fetch_verbs and is_data and not stub.uses_inputs
    if not is_broken or (verb not in words.effect_verbs and _fills_a_slot(program, function)):
        return None
    return Evidence(f"its name says `{verb}`, and nothing in it does that", function.name_location)


def _fills_a_slot(program: Program, method: Scope) -> bool:
    """For one implementation of an interface, a constant can be the right answer."""
    ancestors = known_ancestors(program, method.owner)[1:] if method.owner else []
    return any(method.name in ancestor.body.bindings for ancestor in ancestors)
