"""A use of None that raises."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from smellscan.absence.excuses import excuse_for
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions.formulas import Facts, Reader, opaque
from smellscan.dataflow.conditions.paths import Path, Search, Step, Turn
from smellscan.dataflow.conditions.witness import (
    doubt_about,
    is_possible,
    overlap,
    skips,
    subjects,
    trace_of,
)
from smellscan.dataflow.exceptions import hiding_handler
from smellscan.dataflow.writes.local import always_precedes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import NoneValue
from smellscan.rules.api._none.sources import Kind, NoneTable, Source, checked_elsewhere, source_of
from smellscan.rules.api._none.uses import Check, Use, checks_in, exposed, is_none, uses_in
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence
from smellscan.dataflow.conditions.witness import Doubt


class Spared(Reason):
    MAY_BE_SET = "may-be-set"
    CHECKED_BY_HELPER = "checked-by-helper"


class NoneAccess(ProgramRule):
    name = "none-access"
    family = "api"
    level = Level.ERROR
    tables = (NoneTable,)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        if module.is_test or module.is_stub:
            return
        for scope in module.scopes:
            if scope.kind != "class":
                yield from self._scope(program, scope)

    def _scope(self, program, scope):
        checks = checks_in(scope)
        by_path = {}
        for check in checks:
            by_path.setdefault(scope.path(check.subject), []).append(check)
        earlier = {}
        done = set()
        for use in uses_in(scope):
            operand = scope.values[use.operand]
            path = scope.path(use.operand)
            if type(operand) is v.Local and type(scope.values[operand.value]) is v.Param and path not in by_path:
                continue
            if type(operand) not in (v.Local, v.Call, v.Await, v.Subscript) and (not path or path not in by_path):
                continue
            parts = exposed(scope, use.operand)
            key = (path, tuple(parts) if type(operand) is v.Local else ())
            if path:
                before = earlier.setdefault(key, [])
                if len(before) > 4 or any(always_precedes(scope, b, use.at) for b in before):
                    continue
                before.append(use.at) if parts else None
            for tag, search, p, pivots, reason, extra in self._cases(program, scope, use, parts, by_path.get(path, []) if path else [], checks):
                if (path, tag) in done and path: continue
                reason = reason or excuse_for(program, scope, scope.values[use.at], use.exception)
                if reason:
                    yield self.exempt(reason, scope.head(use.at))
                    continue
                done.add((path, tag))
                if hiding_handler(program, scope, operand): tag += " hid"
                yield self.finding(f"[{tag}] `{scope.quote(use.operand)}` {use.verb}", scope.head(use.at), level=Level.WARNING, evidence=extra, trace=[*trace_of(search, p, pivots), Evidence("use", scope.head(use.at))])
                break

    def _cases(self, program, scope, use, parts, own, checks):
        is_local = type(scope.values[use.operand]) is v.Local
        name = scope.path(use.operand)
        def pick(tag, search, test, extra=()):
            first = None
            for p in sorted(search.paths, key=lambda p: len(p.steps)):
                r = test(p)
                if r and is_possible(search, p):
                    t, pivots, reason = r
                    reason = reason or doubt_about(search, p, pivots)
                    if not reason:
                        last = p.steps.index(pivots[-1]) if pivots else -1
                        g = any(s.turn in (Turn.TESTS,Turn.ENTERS) and not s.is_forced and search.holds_use(s.statement) for s in p.steps[last+1:]) and pivots
                        return [(tag + t + " guarded" * bool(g), search, p, pivots, None, extra)]
                    first = first or [(tag, search, p, pivots, reason, extra)]
            return first or []
        same = [c for c in own if c.test < use.at and parts and (not is_local or set(exposed(scope, c.subject)) & set(parts))]
        if same and (any(c.is_exact for c in same) or NoneValue in map(type, plain_type_of(program, scope, same[0].subject))):
            search = Search(program, scope, use.operand, Facts(), checks=[c.test for c in same])
            def tested(p):
                term = search.term(p, use.operand)
                if term[0] == "literal": return None
                for s in p.steps:
                    if s.turn is Turn.TESTS and s.facts:
                        exact = s.facts.value(term) is None
                        if exact or (s.facts.truths.get(term) is False and not any(c.is_exact for c in same)):
                            inside = search.holds_use(s.statement)
                            return ("-exact" if exact else "-falsy") + ("-in" if inside else "-after") + ("" if is_local else "-attr"), [s], _changed(scope, use, s.value)
            yield from pick("tested", search, tested)
        for part in parts:
            if is_none(scope, part) and name:
                search = Search(program, scope, use.operand, Facts())
                def assigned(p):
                    if search.term(p, use.operand) == ("literal", None, ()):
                        first = p.since_assigned[:1]
                        return "" if is_local else "-attr", [*first, *skips(search, p)], _changed(scope, use, part)
                yield from pick("const", search, assigned)
                continue
            source = source_of(program, scope, part)
            if not source: continue
            tag = source.kind.name
            extra = list(source.evidence)
            mine = [c for c in checks if part in exposed(scope, c.subject)]
            twins = [c for c in checks for o in exposed(scope, c.subject) if o != part and scope.get(o, v.Call) and scope.get(part, v.Call) and scope.source(scope.values[o].func) == scope.source(scope.values[part].func) and (source.function or scope.source(o) == scope.source(part))]
            if mine: tag += " same"
            elif twins: tag += " twin"
            elif source.function and source.kind is not Kind.ALWAYS:
                found, n = checked_elsewhere(program, source.function)
                tag += f" most {len(found)}/{n}" if len(found) * 2 >= n else " few"
            else: tag += " bare"
            extra += [Evidence("checked", scope.head(c.test)) for c in (mine or twins)[:1]]
            extra.append(Evidence("src", scope.head(part)))
            term = Reader(program, scope, {}).held(part)
            search = Search(program, scope, use.operand, Facts({term: None}))
            def missed(p):
                if name and search.term(p, use.operand) != term and use.operand != part: return None
                about = subjects(scope, part) | {name} - {""}
                reason = None
                if source.kind is not Kind.ALWAYS:
                    for s in p.steps:
                        if s.turn in (Turn.TESTS, Turn.ENTERS) and not s.is_forced and overlap(subjects(scope, s.value, 0 if s.value < part else 4), about if s.value > part else _keys(scope, part, source)):
                            reason = Doubt.RELATED_TESTS
                return "", [*p.since_assigned[:1], *skips(search, p)] if is_local else [], reason or _changed(scope, use, part)
            yield from pick(tag, search, missed, extra)


def _keys(scope, part, source):
    if source.kind is Kind.IF_LEFT_EMPTY: return {scope.path(part)}
    return subjects(scope, part, 0)


def _changed(scope, use, start):
    """Whether something between a place and a use may set the value, or refuse None."""
    name = scope.path(use.operand)
    is_local = type(scope.values[use.operand]) is v.Local
    if is_local and any(name in inner.body.outer_writes for inner in scope.walk()):
        return Spared.MAY_BE_SET
    for call_id, call in scope.calls():
        if start < call_id < use.operand:
            given = {scope.path(each) for each in scope.arguments(call)}
            if name and name in given and scope.body.statements[scope.statement_of(call_id)].operands[:1] in ([call_id], [call_id + 1]) and scope.body.statements[scope.statement_of(call_id)].kind == "expr":
                from smellscan.dataflow.conditions.failures import may_not_return
                return Spared.CHECKED_BY_HELPER
            if not is_local and name:
                method = scope.get(call.func, v.Attr)
                holders = given | {scope.path(method.base) if method else ""}
                if name.isidentifier() or any(h and name.startswith((h + ".", h + "[")) for h in holders) or (method and scope.last_name(method.base) == "super"):
                    return Spared.MAY_BE_SET
    return None
