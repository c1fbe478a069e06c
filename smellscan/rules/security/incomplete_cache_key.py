"""A cache whose key leaves out a parameter that the cached value depends on."""

import re
from collections.abc import Iterator

from smellscan.conventions.words import first_word, words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate.names import only_binding
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import shipped_callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.security._caches import Caches, Memo, fillers, inputs, is_named_cache, memos

_CREATING = ("create", "insert", "register")
_CLASS_NAME = regex(r"^_*[A-Z]|(?:^|_)(?:class|cls)$")


class Spared(Reason):
    """See the rule's page."""

    PLUMBING = "plumbing"
    COVERED_BY_KEY = "covered-by-key"
    CHECKED_ON_A_HIT = "checked-on-a-hit"
    REGISTRY = "registry"
    NEVER_VARIES = "never-varies"


class IncompleteCacheKey(ProgramRule):
    """See rules/security/incomplete-cache-key.md."""

    name = "incomplete-cache-key"
    family = "security"
    level = Level.WARNING
    tags = ("CWE-524", "external/cwe/cwe-524")
    security_severity = 6.5
    tables = (Caches,)
    preview = True

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        for function in fillers(module) if not module.is_test else ():
            for memo in memos(program, function):
                omitted = {}
                for number, use, reason in _omissions(program, function, memo):
                    if reason:
                        yield self.exempt(reason, function.head(memo.store.at))
                    else:
                        omitted[function.header.parameters[number].name] = use
                if omitted:
                    yield self._finding(program.knowledge.load(Caches), function, memo, omitted)
                    break

    def _finding(
        self, table: Caches, function: Scope, memo: Memo, omitted: dict[str, Id]
    ) -> Finding:
        names = " and ".join(f"`{name}`" for name in omitted)
        pronoun = "it" if len(omitted) == 1 else "them"
        key = function.origin(memo.store.keys[-1])
        uses = [
            Evidence(f"the stored value depends on `{name}`", function.head(use))
            for name, use in omitted.items()
        ]
        lookup = f"it is looked up by `{function.quote(memo.store.keys[-1])}` alone"
        is_leak = any(re.search(table.audiences, name) for name in omitted)
        return self.finding(
            f"The cache key of `{function.qualname}` omits {names}, so a call that differs only in "
            f"{pronoun} gets an earlier caller's result",
            function.head(memo.store.at),
            level=Level.WARNING if is_leak else Level.NOTE,
            evidence=[*uses, Evidence(lookup, function.head(memo.reads[0].at))],
            help=f"add {pronoun} to the key{_example(function, key, list(omitted))}",
            subject=" ".join(omitted),
        )


def _example(function: Scope, key: Id, omitted: list[str]) -> str:
    value = function.values[key]
    if type(value) is v.Param:
        return f": `({', '.join([value.name, *omitted])})`"
    if type(value) is v.Display:
        return f": `({', '.join([*map(function.quote, value.items), *omitted])})`"
    return ""


def _omissions(
    program: Program, function: Scope, memo: Memo
) -> Iterator[tuple[int, Id, Spared | None]]:
    """The parameters that the value depends on and the key does not, each with a use."""
    keys = [key for read in memo.reads for key in read.keys]
    keyed = inputs(program, function, keys, into_helpers=True)
    key_names = [parameter.name for _, parameter in function.each(sorted(keyed), v.Param)]
    uses: dict[int, Id] = {}
    for use in sorted(inputs(program, function, memo.store.values)):
        for number, _ in function.each(_bindings_read(function, use), v.Param):
            uses.setdefault(number, use)
    for number, use in uses.items():
        if number not in keyed and number >= bool(function.receiver):
            yield number, use, _why_spared(program, function, memo, number, key_names)


def _why_spared(
    program: Program, function: Scope, memo: Memo, number: int, key_names: list[str]
) -> Spared | None:
    table, name = program.knowledge.load(Caches), function.header.parameters[number].name
    is_audience = re.search(table.audiences, name)
    if _is_plumbing(table, function, number) or (not is_audience and _fetches(function, number)):
        return Spared.PLUMBING
    is_detail = not is_audience and name.rpartition("_")[0] in key_names
    covering = [table.whole_keys, *([table.users] if re.search(table.credentials, name) else [])]
    if is_detail or any(re.search(pattern, key) for pattern in covering for key in key_names):
        return Spared.COVERED_BY_KEY
    if re.search(table.registries, function.name) or (
        not is_audience and _is_registry(program, function, memo, number)
    ):
        return Spared.REGISTRY
    checked = _compared_with_entry(program, function, memo) | _given_to_entry(
        program, function, memo
    )
    if number in checked:
        return Spared.CHECKED_ON_A_HIT
    sites = shipped_callers(program, function)
    if sites and all(_goes_with_key(site, number, key_names) for site in sites):
        return Spared.COVERED_BY_KEY
    return (
        Spared.NEVER_VARIES
        if not is_audience and _never_varies(program, function, number)
        else None
    )


def _goes_with_key(site: CallSite, number: int, key_names: list[str]) -> bool:
    """Whether a call passes a mapping's entry beside its key: `table[key]`, or from `items()`."""
    scope, match, parameters = site.scope, site.match(), site.callee.header.parameters
    keys = [scope.origin(given) for at, given in match.passed if parameters[at].name in key_names]
    given = scope.origin(match.argument(number))
    if lookup := scope.get(given, v.Subscript):
        return scope.origin(lookup.index) in keys
    entry = scope.get(given, v.Unpacked)
    pair = scope.get(entry.value, v.Element) if entry else None
    if entry is None or pair is None or scope.last_name(pair.iterable) != "items":
        return False
    return any(
        (key.value, key.index) == (entry.value, 0) for _, key in scope.each(keys, v.Unpacked)
    )


def _never_varies(program: Program, function: Scope, number: int) -> bool:
    """Whether every caller hands a parameter the same global, which is assigned once."""
    sites = shipped_callers(program, function)
    places = [(site.scope, site.match().argument(number)) for site in sites]
    given = {only_binding(program, *place) if place[1] != NONE else None for place in places}
    return len(given) == 1 and None not in given


def _bindings_read(function: Scope, value_id: Id) -> list[Id]:
    """The bindings that a local's read gets, or that a lambda or nested function captures."""
    value = function.values[value_id]
    if type(value) is v.Local:
        return function.reaching(value.value)
    inner = function.children[value.index].values if type(value) is v.Defined else []
    names = [read.name for read in inner if type(read) is v.Outer]
    return [binding for name in names for binding in function.body.bindings.get(name, ())]


def _is_plumbing(table: Caches, function: Scope, number: int) -> bool:
    """Whether a parameter says how a value is fetched, and not what it is."""
    parameters = function.header.parameters
    parameter = parameters[number]
    if parameter.kind is ParameterKind.VAR_KEYWORD:  # options, but for a decorator's wrapper
        return not any(other.kind is ParameterKind.VAR_POSITIONAL for other in parameters)
    kind = "_".join(words_of(function.outer.last_name(parameter.annotation)))
    return any(re.search(table.plumbing, name) for name in (parameter.name, kind))


def _is_registry(program: Program, function: Scope, memo: Memo, number: int) -> bool:
    """Whether one object is kept for each key, made from the first caller's details."""
    if all(_CLASS_NAME.search(function.path(key)) for key in memo.store.keys):
        return True
    call = function.get(function.origin(memo.store.values[0]), v.Call)
    if call and first_word(function.last_name(call.func)) in _CREATING:
        return True
    is_named = is_named_cache(program, memo.store.name + function.name)
    if call and _CLASS_NAME.search(function.last_name(call.func)):
        return not is_named or number in map(function.origin, function.arguments(call))
    stored = [store.value for store in function.body.stores]
    hands_out_numbers = any(update.in_place for _, update in function.each(stored, v.Binary))
    return hands_out_numbers and not is_named


def _fetches(function: Scope, number: int) -> bool:
    """Whether a parameter is called, or has a method called with other arguments."""
    for _, call in function.calls():
        method = function.get(call.func, v.Attr)
        is_asked = method and any(function.each(call.args, v.Local))
        if function.origin(method.base if method and is_asked else call.func) == number:
            return True
    return False


def _compared_with_entry(program: Program, function: Scope, memo: Memo) -> set[Id]:
    """What decides whether the cache is used: a test of the entry, or one around the store."""
    found: set[Id] = set()
    reads = {read.at for read in memo.reads}
    around = set(function.tests(function.values[memo.store.at]))
    for statement in function.body.statements:
        test = statement.operands[0] if statement.kind == "if" else NONE
        tested = inputs(program, function, [test], into_helpers=True)
        # A later test of what was fetched, as `if response.ok`, does not bypass the cache.
        is_of_result = test > min(reads) and any(function.each(sorted(tested), v.Call))
        is_bypass = not is_of_result and not around.isdisjoint(((test, True), (test, False)))
        if is_bypass or (reads & tested and _may_decide(function, test, memo)):
            found |= tested
    # A hit that only compares the entry with an argument does not serve it.
    for number, _ in function.each(range(min(reads), memo.store.at), v.Compare):
        compared = inputs(program, function, [number], with_tests=False)
        statement = function.body.statements[function.statement_of(number)]
        if reads & compared and statement.kind == "return":
            found |= compared
    return found


def _may_decide(function: Scope, test: Id, memo: Memo) -> bool:
    """Whether a test comes before the store, or is in the branch that the store is not in."""
    taken = set(function.tests(function.values[memo.store.at]))
    around = function.tests(function.values[test])
    return test < memo.store.at or any((other, not holds) in taken for other, holds in around)


def _given_to_entry(program: Program, function: Scope, memo: Memo) -> set[Id]:
    """What is applied to a hit before it is served, as in `entry.update(extras)`."""
    reads = {read.at for read in memo.reads}
    found: set[Id] = set()
    for call_id, call in function.calls():
        receiver = call.func
        while member := function.get(receiver, v.Attr):
            receiver = member.base
        if call_id < memo.store.at and function.origin(receiver) in reads:
            found |= inputs(program, function, [*call.args, *call.keywords], into_helpers=True)
    return found
