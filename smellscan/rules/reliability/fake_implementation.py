"""Functions on a live path that only pretend to do their job."""

import re
from collections.abc import Iterator

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.core.wording import counted
from smellscan.dataflow.effects import Effects
from smellscan.dataflow.slices import sources, words_in
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.entry_points import EntryPoints, entry_point, reached_from
from smellscan.program.calls.callsites import CallSite, overrides
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.types.classes import is_protocol, known_ancestors
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import (
    caller_evidence,
    comments,
    docstring_of,
    live_callers,
    shipped_scopes,
    words_of,
)
from smellscan.rules.reliability._hollow import MADE_UP, Hollow, hollow
from smellscan.rules.wording import named

_ADMISSION = regex(
    r"(?:real|actual|full|proper|production|complete) (?:implementation|version|system|app|code)"
    r"|\bin (?:reality|a real)\b|\bfor (?:the )?demo|\bpretend"
    r"|\bin production(?:[,:]| (?:this|it|you|we|use|would|should|replace)\b)|^\W*in production"
    r"|\b(?:would|should|must|replace|use|implement)\b.{0,60}\bin production\b"
    r"|(?:^|\b(?:is|as|just|only) (?:an? )?|[-(:.] ?)(?:placeholder|stub(?:bed)?)\b(?! text| char)"
    r"|\b(?:placeholder|mock(?:ed)?|fake|dummy|sample|stub|canned|hard-?coded) (?:\w+ )?"
    r"(?:implementation|data|values?|results?|responses?|figures|numbers|logic|until|for now)"
    r"|not (?:yet )?(?:been )?(?:implemented|wired|connected|hooked)|to be (?:implemented|replaced)"
    r"|\b(?:todo|fixme)\b.{0,40}?"
    r"\b(?:implement|real|actual|replace|integrate|connect|wire|hook|call|query)"
    r"|\bwould (?:normally|actually|call|query|send|fetch|check|connect)",
    re.IGNORECASE,
)
# These admit something only in a function that ignores what it is given, or invents a reading.
_WEAK_ADMISSION = regex(
    r"\bfor now\b|\b(?:todo|fixme)\b|\btemporar(?:y|ily)\b|\bhard-?coded\b|\bsimulat(?:e|ed|ing)\b"
    r"|\buntil (?:we\b|the\b.{0,40}\b(?:is|are|exists?|lands?|ships?|arrives?)\b)",
    re.IGNORECASE,
)
_NOT_NEEDED = regex(
    r"\b(?:no|not)\b.{0,30}(?:needed|required|necessary)|rather than|nothing to|\balways\b", re.I
)
_EXTENSION_POINT = regex(
    r"overrid|subclass|\bhook (?:for|that|to|method)|no-?op|does nothing|do nothing|by default"
    r"|default implementation|null object",
    re.IGNORECASE,
)
# A class that is for dry runs says so in its summary. Further down, it only offers them.
_DRY_RUN = regex(r"dry[- ]run", re.IGNORECASE)
_HONEST = regex(r"not (?:yet )?(?:implemented|supported|available)|unsupported", re.I)
_STAND_IN = regex(
    r"null|noop|no|nop|dry|console|disabled|offline|fixtures?|seed|simulat\w+|testing"
)
_EFFECT_VERBS = frozenset(
    {
        "send",
        "save",
        "persist",
        "store",
        "upload",
        "publish",
        "notify",
        "charge",
        "refund",
        "delete",
    }
    | {"sync", "deploy", "submit", "transfer", "backup", "revoke", "cancel", "insert", "pay"}
    | {"write", "export"}
)
_CHECK_VERBS = frozenset({"verify", "validate", "authenticate", "authorize"})
_FETCH_VERBS = frozenset({"fetch", "download", "query", "lookup"})
_MEASURE_VERBS = _FETCH_VERBS | {"get", "read", "measure", "calculate", "compute", "predict"}
# In `upload_instructions` the first word is no verb.
_WORDING = frozenset({"instructions", "hint", "hints", "help", "steps", "usage", "banner", "guide"})
_PROMISES = _EFFECT_VERBS | _CHECK_VERBS | _MEASURE_VERBS
_RANDOM_BY_NATURE = regex(
    r"rand\w*|jitter|delay|backoff|wait|sleep|timeout|interval|id|token|key|name|color|port|agent|noise"
)
_SUCCESS = regex(
    r"\b(?:success(?:ful(?:ly)?)?|succeeded|ok|sent|saved|stored|uploaded|published|deleted|paid)\b",
    re.IGNORECASE,
)


class FakeImplementation(ProgramRule):
    """Finds hollow functions, then asks whether they claim to be more and who relies on them."""

    name = "fake-implementation"
    family = "reliability"
    level = Level.WARNING
    tables = (Effects, EntryPoints)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each function."""
        for function in shipped_scopes(module):
            if function.kind != "function" or function.name.startswith("__"):
                continue
            shape = hollow(program, function)
            if shape is None:
                continue
            proof = _admission(function, shape) or _broken_promise(program, function, shape)
            if proof is None or _is_openly_a_stand_in(function) or _is_default(program, function):
                continue
            sites = live_callers(program, function)
            if sites or entry_point(program, function):
                yield self._finding(program, function, shape, proof, sites)

    def _finding(
        self,
        program: Program,
        function: Scope,
        shape: Hollow,
        proof: Evidence,
        sites: list[CallSite],
    ) -> Finding:
        count = len({site.scope for site in sites})
        audience = counted(count, "caller") if count else "its users"
        evidence = [proof]
        if shape.result == NONE:
            claim = f"has no effect, so the work that {audience} asked for is never done"
        else:
            result = function.origin(shape.result)
            given = "random numbers" if shape.is_random else f"`{function.quote(result, 40)}`"
            claim = (
                f"does no work and returns {given}, which looks like a real answer to {audience}"
            )
            evidence.append(Evidence("the result is made up", function.head(shape.result)))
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


def _is_openly_a_stand_in(function: Scope) -> bool:
    """A null object or a test double by its name, or a function that says it cannot do the job."""
    owner = function.owner.name if function.owner else ""
    path = function.module.path
    words = words_of(f"{path} {owner} {function.name}")
    if "examples/" in path or any(
        MADE_UP.fullmatch(one) or _STAND_IN.fullmatch(one) for one in words
    ):
        return True
    returned = sources(function, *function.body.returns)
    if any(function.literal(one) is False for one in returned):
        returned = list(range(len(function.values)))  # a refusal, with the reason in a log
    return "not supported" in words_in(function, range(len(function.values))) or bool(
        _HONEST.search(words_in(function, returned))
    )


def _is_default(program: Program, function: Scope) -> bool:
    """Whether other code is meant to take its place."""
    if any(name.startswith(("abstract", "overload", "hook")) for name in function.decorator_names):
        return True
    prose = [docstring_of(function), *(text for _, text in _comments(function))]
    cls = function.owner
    summary = docstring_of(cls).strip().partition("\n")[0] if cls else ""
    if any(map(_DRY_RUN.search, [*prose, summary])):
        return True
    if cls is None:
        is_dispatched = "singledispatch" in function.decorator_names
        return is_dispatched or any(map(_EXTENSION_POINT.search, prose))
    if any(map(_EXTENSION_POINT.search, [*prose, docstring_of(cls)])) or is_protocol(program, cls):
        return True
    return any(not one.module.is_test for one in overrides(program, cls, function.name))


def _comments(function: Scope) -> Iterator[tuple[int, str]]:
    """Those in a function, with any that trail its last statement."""
    lines, last = function.module.lines, function.header.end_line
    indent = " " * (function.outer.values[function.header.value].col + 1)
    while last < len(lines) and lines[last].startswith(indent):
        last += 1
    texts = [
        range(one.line + 1, one.end_line + 1)
        for one in function.values
        if one.line < one.end_line
        and type(one) in (v.Const, v.FString)
        and function.source(one).endswith(('"""', "'''"))
    ]
    for line, text in comments(function.module, function.header.line - 1, last):
        if not any(line in one for one in texts):  # a script's comments, in a template
            yield line, text


def _admission(function: Scope, shape: Hollow) -> Evidence | None:
    verb = next(iter(words_of(function.name)), "")
    result = function.get(function.origin(shape.result), v.Const)
    gives_nothing = shape.result == NONE or (result is not None and result.value is None)
    if gives_nothing and verb not in _PROMISES:
        return None
    parameters = function.header.parameters[bool(function.receiver) :]
    has_inputs = any(one.kind not in VARIADIC for one in parameters)
    is_reading = shape.is_random and (verb in _MEASURE_VERBS or bool(function.decorator_names))
    ignores_inputs = has_inputs and not shape.is_lookup
    patterns = [_ADMISSION, _WEAK_ADMISSION] if ignores_inputs or is_reading else [_ADMISSION]
    sentences = re.split(r"(?<=[.:]) ", " ".join(docstring_of(function).split()))
    for pattern in patterns:
        for number, text in _comments(function):
            if pattern.search(text):
                place = _comment_location(function.module, number)
                return Evidence(f'a comment admits it: "{text[:100]}"', place)
        for text in filter(pattern.search, sentences):
            return Evidence(f'the docstring admits it: "{text[:100]}"', function.name_location)
    if shape.made_up != NONE and (shape.is_random or verb in _MEASURE_VERBS):
        name = function.last_name(shape.made_up)
        return Evidence(f"the result comes from `{name}`", function.head(shape.made_up))
    return None


def _comment_location(module: Module, number: int) -> Location:
    line = module.lines[number - 1].rstrip()
    return Location(module.path, number, line.index("#") + 1, number, len(line) + 1)


def _broken_promise(program: Program, function: Scope, shape: Hollow) -> Evidence | None:
    words = words_of(function.name)
    if shape.is_lookup or not words or words[0] not in _PROMISES:
        return None
    if len(function.header.parameters) <= bool(function.receiver) or words[-1] in _WORDING:
        return None
    if _NOT_NEEDED.search(" ".join([docstring_of(function), *dict(_comments(function)).values()])):
        return None
    verb, result = words[0], function.origin(shape.result)
    is_true = function.literal(result) is True
    if shape.is_random:
        is_broken = verb in _MEASURE_VERBS and not any(map(_RANDOM_BY_NATURE.fullmatch, words))
        is_broken = is_broken and not shape.uses_inputs
    elif verb in _EFFECT_VERBS:
        texts = [one for one, _ in function.each(range(len(function.values)), v.Const)]
        is_broken = is_true or _SUCCESS.search(words_in(function, texts)) is not None
    elif verb in _CHECK_VERBS:
        raises = any(one.kind in ("raise", "assert") for one in function.body.statements)
        is_broken = is_true and not shape.uses_inputs and not raises
    else:
        is_data = bool(getattr(function.get(result, v.Value), "items", None))
        is_broken = verb in _FETCH_VERBS and is_data and not shape.uses_inputs
    if not is_broken or (verb not in _EFFECT_VERBS and _fills_a_slot(program, function)):
        return None
    return Evidence(f"its name says `{verb}`, and nothing in it does that", function.name_location)


def _fills_a_slot(program: Program, method: Scope) -> bool:
    """For one implementation of an interface, a constant can be the right answer."""
    ancestors = known_ancestors(program, method.owner)[1:] if method.owner else []
    return any(method.name in one.body.bindings for one in ancestors)
