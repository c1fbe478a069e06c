"""A call of something that the installed version of a library deprecates."""

from collections.abc import Iterable, Sequence
from itertools import chain

from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.absence.library_search import defining_subclasses, package_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.dataflow.conditions import ConditionsTable
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.names.resolution import source_twins
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.actuals import WrittenArguments
from smellscan.program.types.inference import evaluators, typed_calls
from smellscan.program.types.model import Atom, ClassValue, Function, without_none
from smellscan.program.types.results import applicable
from smellscan.rules.api._calls.excuses import CallExcuse, expects_warning, is_probed
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import provider

_MAX_REASON = 200
_SINCE = regex(r"[Dd]eprecated (?:since|in|as of) Python 3\.(\d+)")


class Spared(Reason):
    KEPT_ALIVE = "kept-alive"


class DeprecatedApi(ProgramRule):
    name = "deprecated-api"
    family = "api"
    level = Level.NOTE
    tolerates_drift = False  # it is about the release itself

    def check_scope(self, scope: Scope, program: Program) -> Iterable[Finding | Exemption]:
        for call, target, reason in _deprecated_calls(program, scope):
            if reason:
                yield self.exempt(reason, scope.head(call))
                continue
            name = target.name if target.name == scope.last_name(call.func) else ""
            (_, first), *rest = _uses(program, scope.module, name)[target]
            if first != call:
                continue
            form = "this way of calling " if "overload" in target.decorator_names else ""
            yield self.finding(
                f"{provider(program, target.module.name)} deprecates {form}`{target.qualname}`",
                scope.head(call),
                evidence=[Evidence("also called here", one.head(at)) for one, at in rest[:3]],
                help=_reason(program, target) or "",
                subject=target.qualname,
            )


@query(on_cycle=())
def _deprecated_calls(
    program: Program, scope: Scope
) -> tuple[tuple[v.Call, Scope, Reason | None], ...]:
    """Each with what it calls, and with the reason to spare it."""
    found = []
    for _, call, callee in typed_calls(program, scope):
        target = _deprecated(program, scope, call, callee[0]) if callee else None
        others = without_none(callee)[1:] if target else ()
        if target and all(_deprecated(program, scope, call, other) for other in others):
            found.append((call, target, _exemption(program, scope, call)))
    return tuple(found)


@query(on_cycle={})
def _uses(program: Program, module: Module, name: str) -> dict[Scope, list[tuple[Scope, v.Call]]]:
    """The calls that are not spared, in order, by what they call. The first draws the finding.

    With a name, only the scopes that call something so spelled are read.
    """
    keys = ["call:" + spelling for spelling in spellings(program, name)] if name else []
    scopes = chain(*map(module.scopes_with, keys)) if keys else module.scopes
    uses: dict[Scope, list[tuple[Scope, v.Call]]] = {}
    for scope in dict.fromkeys(scopes):
        for call, target, reason in _deprecated_calls(program, scope):
            if not reason:
                uses.setdefault(target, []).append((scope, call))
    for places in uses.values():
        places.sort(key=lambda place: (place[1].line, place[1].col))
    return uses


def _deprecated(program: Program, scope: Scope, call: v.Call, atom: Atom) -> Scope | None:
    """The library's function or class, if this call of it is deprecated."""
    targets: Sequence[Scope]
    if type(atom) is Function:
        targets = atom.scopes
    elif type(atom) is ClassValue:
        targets = [atom.cls]
    else:
        return None
    if targets[0].module.in_project or not any(map(_is_marked, targets)):
        return None
    if type(atom) is Function and len(targets) > 1 and not _is_marked(targets[-1]):
        arguments = WrittenArguments(evaluators(program)[1], scope, call)
        targets = applicable(program, atom, arguments)
    elif "overload" not in targets[-1].decorator_names:
        targets = targets[-1:]
    is_deprecated = targets and all(_reason(program, one) is not None for one in targets)
    return targets[0] if is_deprecated and not _may_be_overridden(program, atom) else None


def _may_be_overridden(program: Program, atom: Atom) -> bool:
    """Whether the object may be of a library's subclass, whose own method is not deprecated."""
    receiver = atom.receiver if type(atom) is Function else None
    if type(atom) is not Function or not receiver or receiver.exact:
        return False
    cls, name = receiver.cls, atom.scopes[-1].name
    return not cls.module.in_project and any(
        method.name == name and _reason(program, method) is None
        for heir in defining_subclasses(program, package_of(cls), cls, name)
        if heir.full_name != cls.full_name
        for method in heir.children
    )


def _is_marked(scope: Scope) -> bool:
    """A cheap sign, seen without reading the body."""
    marked = scope.module.facts.index.get("warns:*", ())
    return "deprecated" in scope.decorator_names or scope.number in marked


@query(on_cycle=None)
def _reason(program: Program, scope: Scope) -> str | None:
    """What the library says to do instead, perhaps nothing; None if it is not deprecated."""
    said = _from_decorator(scope)
    if not scope.module.is_stub:
        return _from_warning(scope) if said is None else said
    if said is None or said.lower().startswith("soft"):
        return None
    # A stub may speak of later versions than the one installed; the source cannot.
    since = _SINCE.search(said)
    if since and (3, int(since[1])) > program.libraries.environment.version:
        return None
    twins = source_twins(program, scope)
    texts = ("".join(one.module.lines[one.header.line - 4 : one.header.end_line]) for one in twins)
    return said if not twins or any("deprecat" in text.lower() for text in texts) else None


def _from_decorator(scope: Scope) -> str | None:
    outer = scope.outer
    for decorator in scope.header.decorators:
        if outer.last_name(decorator) == "deprecated":
            call = outer.get(decorator, v.Call)
            if call and outer.literal(outer.argument(call, None, "pending")) is True:
                return None
            return _first_text(outer, call) if call else ""
    return None


def _from_warning(scope: Scope) -> str | None:
    for _, call in scope.calls():
        category = scope.last_name(scope.argument(call, 1, "category"))
        is_deprecation = "Deprecat" in category and "Pending" not in category
        if scope.last_name(call.func) == "warn" and is_deprecation and not call.context:
            return _first_text(scope, call)
    return None


def _first_text(scope: Scope, call: v.Call) -> str:
    text = scope.literal(call.args[0] if call.args else NONE)
    words = " ".join(text.split()) if isinstance(text, str) and " " in text else ""
    return words if len(words) <= _MAX_REASON else words[: _MAX_REASON - 3] + "..."


def _exemption(program: Program, scope: Scope, call: v.Call) -> Reason | None:
    is_override = scope.owner is not None and scope.name == scope.last_name(call.func)
    method = scope.get(call.func, v.Attr) if is_override else None
    is_passed_up = method and scope.last_name(method.base) == "super"
    if is_passed_up or (scope.kind == "function" and _reason(program, scope) is not None):
        return Spared.KEPT_ALIVE
    if is_probed(program, scope, call, program.knowledge.load(ConditionsTable).probes):
        return CallExcuse.PROBED
    if expects_warning(program, scope, call):
        return Excuse.EXPECTED_FAILURE
    return excuse_for(program, scope, call)
