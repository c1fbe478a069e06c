"""Documented parameters that callers set and the function never reads."""

import re
from collections.abc import Iterator
from posixpath import dirname

from smellscan.conventions.comments import comments_on
from smellscan.conventions.docstrings import docstring_of, entries_in, summary_of
from smellscan.conventions.lexicon import Lexicon, lexicon
from smellscan.conventions.words import first_word, says
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.core.wording import counted
from smellscan.dataflow.liveness import local_flows
from smellscan.dataflow.reach import functions_at
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.entry_points import entry_point
from smellscan.frameworks.listed import EntryPoints
from smellscan.program.calls.callsites import CallSite, overrides
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry, is_protocol, subclasses
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import known_callers
from smellscan.rules.wording import named

_PLAIN_DECORATORS = frozenset({"staticmethod", "classmethod", "contextmanager"})
_PLAIN_TYPES = regex(r"(?:Optional\[)?(?:str|int|float|bool|list|Literal)\b")
_SHOWN_CALLS = 4


class Spared(Reason):
    """See the rule's page."""

    SAID_UNUSED = "said-unused"
    IMPOSED_SIGNATURE = "imposed-signature"
    READ_ELSEWHERE = "read-elsewhere"


class IgnoredArgument(ProgramRule):
    """Sets the docstring and the callers against the body."""

    name = "ignored-argument"
    family = "reliability"
    level = Level.NOTE
    checks_tests = False
    tables = (EntryPoints, Lexicon)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each documented function."""
        docstring = _documentation(scope) if scope.kind == "function" else ""
        for number in _unread_parameters(scope) if docstring else ():
            name = scope.header.parameters[number].name
            description = _description(docstring, name)
            is_promised = description and not _is_stub(scope)
            if not is_promised or not (passed := _passed(program, scope, number)):
                continue
            if reason := _excuse(program, scope, number, description):
                yield self.exempt(reason, scope.head(number))
            else:
                yield self._finding(program, scope, number, description, passed)

    def _finding(
        self,
        program: Program,
        function: Scope,
        number: Id,
        description: str,
        passed: list[Evidence],
    ) -> Finding:
        name = function.header.parameters[number].name
        is_outside = passed[0].location == function.name_location
        who = "a user" if is_outside else counted(len(passed), "call")
        return self.finding(
            f"{named(function)} documents `{name}` but never reads it, so the value from {who} "
            "has no effect",
            function.head(number),
            evidence=[
                Evidence(f'the docstring says "{description[:100]}"', function.name_location),
                *passed[:_SHOWN_CALLS],
            ],
            help=f"use `{name}` as the docstring says, or remove it there and from the callers",
            subject=name,
        )


def _documentation(function: Scope) -> str:
    if function.name == "__init__" and function.owner:
        return f"{docstring_of(function)}\n\n{docstring_of(function.owner)}".strip()
    return "" if function.name.startswith("__") else docstring_of(function)


def _unread_parameters(function: Scope) -> list[Id]:
    parameters = function.header.parameters
    unread = [
        number
        for number, parameter in enumerate(parameters)
        if number >= bool(function.receiver)
        and parameter.kind not in VARIADIC
        and not parameter.name.startswith("_")
    ]
    for value in function.values:
        if not unread:  # most functions read them all in their first lines
            return []
        if type(value) is v.Local and value.value in unread:
            unread.remove(value.value)
    reached = {assignment for _, assignment, _ in local_flows(function)}
    outer = {
        value.name for scope in function.walk() for value in scope.values if type(value) is v.Outer
    }
    if not outer.isdisjoint(("locals", "vars", "eval", "exec", "currentframe", "_getframe")):
        return []
    deleted = " ".join(
        function.source(statement)
        for statement in function.body.statements
        if statement.kind == "del"
    )
    outer.update(re.findall(r"\w+", deleted))
    return [at for at in unread if at not in reached and parameters[at].name not in outer]


def _description(docstring: str, name: str) -> str:
    """A parameter's entry in Google, NumPy or Sphinx style, or the sentence that quotes it."""
    if name not in docstring:
        return ""
    entries = [entry.quoted for entry in entries_in(docstring) if entry.name == name]
    quoting = [
        sentence
        for sentence in docstring.split(".")
        if f"`{name}`" in sentence or f"*{name}*" in sentence
    ]
    return " ".join(next(iter(entries + quoting), "").split())


def _is_said_unused(program: Program, function: Scope, name: str, description: str) -> bool:
    header, docstring = function.header, _documentation(function)
    first = function.body.statements[0].line if function.body.statements else header.end_line
    comments = comments_on(function.module, header.line, header.end_line)
    notes = [comment.text for comment in comments if comment.line < first or name in comment.text]
    notes += [paragraph for paragraph in docstring.split("\n\n") if f"`{name}`" in paragraph]
    notes += [line for line in docstring.splitlines() if name in re.findall(r"\w+", line)]
    return says("\n".join([description, *notes]), lexicon(program).parameters.unused)


def _is_stub(function: Scope) -> bool:
    """A body that only raises, or is short and reads nothing of its own."""
    body = function.body
    if function.is_placeholder or not (body.returns or body.falls_through):
        return True
    return (
        len(body.statements) <= 2
        and not any(local_flows(function))
        and not any(result in body.calls for result in body.returns)
    )


def _excuse(program: Program, function: Scope, number: Id, description: str) -> Spared | None:
    name = function.header.parameters[number].name
    if _is_said_unused(program, function, name, description):
        return Spared.SAID_UNUSED
    is_decorated = not _PLAIN_DECORATORS.issuperset(function.decorator_names)
    if is_decorated and not entry_point(program, function):
        return Spared.READ_ELSEWHERE
    if function.name == "__init__" and function.owner and "__new__" in function.owner.body.bindings:
        return Spared.READ_ELSEWHERE
    if _forwards(function) or any(
        _reads_it(program, each, name) for each in function.decorator_names
    ):
        return Spared.READ_ELSEWHERE
    is_imposed = _is_in_address(program, function, number) or _has_imposed_signature(
        program, function, name
    )
    return Spared.IMPOSED_SIGNATURE if is_imposed else None


def _is_in_address(program: Program, function: Scope, number: Id) -> bool:
    """A view must take each part of its URL, whether it needs that or not."""
    entry = entry_point(program, function)
    is_required = function.header.parameters[number].default == NONE
    return is_required and entry is not None and entry.kind == "route"


def _forwards(function: Scope) -> bool:
    """Whether a Click command hands on all its parameters through its context."""
    for _, member in function.each(function.body.reads, v.Attr):
        if member.name in ("forward", "params"):
            context = function.origin(member.base)
            is_given = context == 0 and "pass_context" in function.decorator_names
            if is_given or function.last_name(context) == "get_current_context":
                return True
    return False


def _has_imposed_signature(program: Program, function: Scope, name: str) -> bool:
    """An override, a method with overrides or namesakes, or a callback."""
    if function.name == "__init__":
        return False
    cls, is_hook = function.owner, says(summary_of(function), lexicon(program).parameters.hook)
    if (
        is_hook
        or function.name.startswith("on_")
        or (cls and _is_polymorphic(program, cls, function))
    ):
        return True
    for other in program.project.scopes_with("def:" + function.name):
        is_twin = other is not function and other.kind == "function" and not other.module.is_test
        if is_twin and cls and other.owner and name in other.body.bindings:
            return True
    return _is_used_as_value(program, function) or _has_counterpart(program, function, name)


def _has_counterpart(program: Program, function: Scope, name: str) -> bool:
    """Whether a neighbouring module has a like function, which has no use for it either."""

    def outline(scope: Scope) -> list[str]:
        return [first_word(scope.name), *(parameter.name for parameter in scope.header.parameters)]

    if function.outer.kind != "module" or len(function.header.parameters) < 2:
        return False
    own = function.module.path
    paths = (
        path for path in program.project.files() if dirname(path) == dirname(own) and path != own
    )
    return any(
        other.name != function.name
        and outline(other) == outline(function)
        and all(read != name for read, _, _ in local_flows(other))
        for module in filter(None, map(program.project.module, paths))
        for other in module.scope.children
    )


def _reads_it(program: Program, decorator: str, name: str) -> bool:
    """Whether a decorator of the project's takes a parameter, or its module picks it by name."""
    return any(
        "text:" + name in scope.module.facts.index
        or any(name in inner.body.bindings for inner in scope.walk())
        for scope in program.project.scopes_with("def:" + decorator)
    )


def _is_polymorphic(program: Program, cls: Scope, method: Scope) -> bool:
    if is_protocol(program, cls) or overrides(program, cls, method.name):
        return True
    for ancestor in ancestry(program, cls)[1:]:
        if not isinstance(ancestor, Scope) or method.name in ancestor.body.bindings:
            return True
    # A public step that a base class calls on itself is there for subclasses to replace.
    is_step = all(site.scope.owner is cls for site in known_callers(program, method))
    return is_step and not method.name.startswith("_") and bool(subclasses(program, cls))


def _serves_it_itself(site: CallSite, argument: Id) -> bool:
    """A subclass's constructor that passes its own parameter up, and also uses it."""
    scope = site.scope
    if not scope.name == site.callee.name == "__init__" or "super" not in scope.source(
        site.call.func
    ):
        return False
    return sum(name == scope.path(argument) for name, _, _ in local_flows(scope)) > 1


def _is_used_as_value(program: Program, function: Scope) -> bool:
    for scope in program.project.scopes_with("use:" + function.name):
        callees = {call.func for _, call in scope.calls()}
        for number, value in enumerate(scope.values):
            is_read = isinstance(value, (v.Attr, v.Outer, v.Local)) and value.name == function.name
            if (
                is_read
                and number not in callees
                and function in functions_at(program, scope, number)
            ):
                return True
    return False


def _passed(program: Program, function: Scope, number: Id) -> list[Evidence]:
    declared = function.header.parameters[number]
    found = [
        Evidence(f"{named(site.scope)} passes `{site.scope.quote(one, 40)}`", site.scope.head(one))
        for site in known_callers(program, function)
        if (one := site.match().argument(number)) != NONE
        and site.scope is not function
        and site.scope.name not in ("__exit__", "__aexit__")  # these pass on what they must take
        and not _serves_it_itself(site, one)
    ]
    entry = None if found else entry_point(program, function)
    if entry is None or entry.kind not in ("tool", "route", "command"):
        return found
    outer = function.outer
    is_plain = declared.annotation != NONE and _PLAIN_TYPES.match(outer.source(declared.annotation))
    if not is_plain or outer.last_name(declared.default) in ("Depends", "Security"):
        return []
    if declared.default != NONE and "callback" in outer.source(declared.default):
        return []
    return [Evidence(f"it is a {entry.kind}, so its users set it", function.name_location)]
