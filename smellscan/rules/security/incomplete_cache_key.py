"""A cache whose key leaves out a parameter that the cached value depends on."""

import re
from collections.abc import Iterator

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.security._caches import Caches, Memo, fillers, inputs, is_named_cache, memos

_CLASS_NAME = regex(r"^_*[A-Z]|(?:^|_)(?:class|cls)$")
_USER = regex(r"(?:^|_)(?:user|account|customer)(?:_?(?:id|name))?$")
_CREDENTIAL = regex(r"(?:(?:access|auth|api|bearer|id|oauth|refresh|session|user)_)?token")


class IncompleteCacheKey(ProgramRule):
    """See rules/security/incomplete-cache-key.md."""

    name = "incomplete-cache-key"
    family = "security"
    level = Level.WARNING
    tags = ("CWE-524", "external/cwe/cwe-524")
    security_severity = 6.5
    tables = (Caches,)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        registries = program.knowledge.load(Caches).registries
        for function in fillers(module) if not module.is_test else ():
            if re.search(registries, function.name):
                continue
            for memo in memos(program, function):
                if omitted := _omitted(program, function, memo):
                    yield self._finding(function, memo, omitted)
                    break

    def _finding(self, function: Scope, memo: Memo, omitted: dict[str, Id]) -> Finding:
        names = " and ".join(f"`{name}`" for name in omitted)
        pronoun = "it" if len(omitted) == 1 else "them"
        key = function.origin(memo.store.keys[-1])
        uses = [
            Evidence(f"the stored value depends on `{name}`", function.head(use))
            for name, use in omitted.items()
        ]
        lookup = f"it is looked up by `{function.quote(memo.store.keys[-1])}` alone"
        return self.finding(
            f"The cache key of `{function.qualname}` omits {names}, so a call that differs only in "
            f"{pronoun} gets an earlier caller's result",
            function.head(memo.store.at),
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


def _omitted(program: Program, function: Scope, memo: Memo) -> dict[str, Id]:
    """The parameters that the value depends on and the key does not, each with a use."""
    table = program.knowledge.load(Caches)
    keys = [key for read in memo.reads for key in read.keys]
    keyed = inputs(program, function, keys, into_helpers=True)
    key_names = [one.name for _, one in function.each(sorted(keyed), v.Param)]
    makers = [function.last_name(function.origin(one)) for one in memo.store.values]
    if any(re.search(table.whole_keys, name) for name in key_names) or any(
        re.search(r"^_*(?:create|insert|register)_", name) for name in makers
    ):
        return {}
    if _is_singleton(function) and all(_CLASS_NAME.search(function.path(key)) for key in keys):
        return {}
    # `package_dir` goes with `package`.
    exempt = keyed | {
        number
        for number, parameter in enumerate(function.header.parameters)
        if parameter.name.rpartition("_")[0] in key_names
        and not re.search(table.audiences, parameter.name)
    }
    if any(map(_USER.search, key_names)):
        # The key says whom it is for, and a token only proves that.
        exempt |= {
            number
            for number, parameter in enumerate(function.header.parameters)
            if _CREDENTIAL.fullmatch(parameter.name)
        }
    uses: dict[int, Id] = {}
    for use in sorted(inputs(program, function, memo.store.values)):
        for number, _ in function.each(_bindings_read(function, use), v.Param):
            uses.setdefault(number, use)
    left = [one for one in uses if one not in exempt and _matters(program, function, memo, one)]
    if left:
        exempt |= _compared_with_entry(program, function, memo)
        exempt |= _given_to_entry(program, function, memo)
        exempt |= {one for one in left if _never_varies(program, function, one)}
    return {function.header.parameters[one].name: uses[one] for one in left if one not in exempt}


def _bindings_read(function: Scope, value_id: Id) -> list[Id]:
    """The bindings that a local's read gets, or that a lambda or nested function captures."""
    value = function.values[value_id]
    if type(value) is v.Local:
        return function.reaching(value.value)
    inner = function.children[value.index].values if type(value) is v.Defined else []
    names = [one.name for one in inner if type(one) is v.Outer]
    return [binding for name in names for binding in function.body.bindings.get(name, ())]


def _matters(program: Program, function: Scope, memo: Memo, number: int) -> bool:
    """Whether callers would expect another result for another value of a parameter."""
    table, parameters = program.knowledge.load(Caches), function.header.parameters
    parameter = parameters[number]
    kind = _snake(function.outer.last_name(parameter.annotation))
    if re.search(table.plumbing, parameter.name) or re.search(table.plumbing, kind):
        return False
    if re.search(table.audiences, parameter.name):
        return True
    if parameter.kind is ParameterKind.VAR_KEYWORD:  # as a decorator's wrapper passes them on
        return len(parameters) > 1 and parameters[-2].kind is ParameterKind.VAR_POSITIONAL
    if _does_the_fetching(function, number):
        return False
    is_named = is_named_cache(program, memo.store.name + function.name)
    made = function.origin(memo.store.values[0])
    call = function.get(made, v.Call)
    if call and _CLASS_NAME.search(function.last_name(made)):
        # A registry keeps one object for each key, made from the first caller's details.
        given = [*call.args, *(word.value for _, word in function.each(call.keywords, v.Keyword))]
        return is_named and number not in map(function.origin, given)
    return is_named or not _counts(function)


def _never_varies(program: Program, function: Scope, number: int) -> bool:
    """Whether every caller hands a parameter the same constant."""
    if re.search(program.knowledge.load(Caches).audiences, function.header.parameters[number].name):
        return False
    given = set()
    for site in callers(program, function):
        scope, argument = site.scope, site.match().argument(number)
        if scope.module.is_test:
            continue
        name = scope.get(argument, v.Outer)
        if name is None or not name.name.isupper():
            return False
        given.add(name.name)
    return len(given) == 1


def _is_singleton(function: Scope) -> bool:
    return "singleton" in function.qualname.lower() or function.name in ("__call__", "__new__")


def _counts(function: Scope) -> bool:
    """Whether a function keeps a count, as a registry that hands out numbers does."""
    stored = [store.value for store in function.body.stores]
    return any(binary.in_place for _, binary in function.each(stored, v.Binary))


def _does_the_fetching(function: Scope, number: int) -> bool:
    """Whether a parameter is called, or has a method called with other arguments."""
    for _, call in function.calls():
        method = function.get(call.func, v.Attr)
        is_asked = method and any(function.each(call.args, v.Local))
        if function.origin(method.base if method and is_asked else call.func) == number:
            return True
    return False


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)


def _compared_with_entry(program: Program, function: Scope, memo: Memo) -> set[Id]:
    """What decides whether the cache is used: a test of the entry, or one around the store."""
    found: set[Id] = set()
    reads = {read.at for read in memo.reads}
    around = {context.value for context in function.contexts(function.values[memo.store.at])}
    for statement in function.body.statements:
        if statement.kind == "if" and _may_decide(function, statement.operands[0], memo):
            test = statement.operands[0]
            tested = inputs(program, function, [test], into_helpers=True)
            is_miss_path = test > min(reads) and not reads & tested
            if reads & tested or (
                test in around and not (is_miss_path and _uses_result(function, tested))
            ):
                found |= tested
    # A hit that only compares the entry with an argument does not serve it.
    for number, _ in function.each(range(min(reads), memo.store.at), v.Compare):
        compared = inputs(program, function, [number], with_tests=False)
        if (
            reads & compared
            and function.body.statements[function.statement_of(number)].kind == "return"
        ):
            found |= compared
    return found


def _may_decide(function: Scope, test: Id, memo: Memo) -> bool:
    """Whether a test comes before the store, or is in the branch that the store is not in."""
    taken = {(one.value, one.holds) for one in function.contexts(function.values[memo.store.at])}
    around = function.contexts(function.values[test])
    return test < memo.store.at or any((one.value, not one.holds) in taken for one in around)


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


def _uses_result(function: Scope, tested: set[Id]) -> bool:
    """Whether a test is of something fetched, as in `if response.ok`."""
    return any(function.each(sorted(tested), v.Call))
