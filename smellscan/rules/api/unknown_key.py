"""A key that is read from a dict which lacks it, or that is set where nothing reads it."""

from collections.abc import Iterable, Iterator

from smellscan.absence.excuses import excuse_for
from smellscan.absence.hooks import maker_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import Repair, Replace
from smellscan.core.spelling import suggest
from smellscan.dataflow.conditions import consulted, consulted_at
from smellscan.dataflow.conditions.atoms import Consulted, atoms_of, own_tests
from smellscan.dataflow.exceptions import hiding_handler
from smellscan.dataflow.keys import Making, lacking
from smellscan.dataflow.keys.returns import Omission, omission, producing_call
from smellscan.dataflow.records import Layout, record_of
from smellscan.dataflow.slices import sources
from smellscan.dataflow.writes.changes import Containers
from smellscan.dataflow.writes.sharing import own_callees
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.resolution import library_class
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestry, classes_at, is_subclass, is_typed_dict
from smellscan.program.types.inference import observed_type_of, plain_type_of, type_of
from smellscan.program.types.makers import IdleSetting
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import Instance, without_none
from smellscan.rules.api._calls.excuses import CallExcuse, is_replaced
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence, provider
from smellscan.rules.wording import asked

_LAYOUTS_SHOWN = 3
_ERRORS = ("KeyError", "LookupError")


class Spared(Reason):
    """Why a read of a key that is not there is left alone."""

    KEY_TESTED = "key-tested"
    STEERED = "steered-by-argument"
    RETURN_CHOSEN = "return-chosen"
    NO_RESULT = "no-result"


class UnknownKey(ProgramRule):
    name = "unknown-key"
    family = "api"
    level = Level.ERROR
    tables = (Containers,)

    def check_scope(self, scope: Scope, program: Program) -> Iterable[Finding | Exemption]:
        yield from self._check_reads(program, scope)
        if scope.kind == "class" and scope.header.bases and (maker := maker_of(program, scope)):
            yield from (self._idle(program, at) for at in maker.idle_settings(program, scope))

    def _check_reads(self, program: Program, scope: Scope) -> Iterator[Finding | Exemption]:
        failed: set[tuple[Id, Id]] = set()  # after the first read that fails, no other is reached
        for read in _reads(scope):
            const = scope.get(read.index, v.Const)
            key = const.value if const else ...
            if isinstance(key, str) and (cls := _keyless_reply(program, scope, read.base)):
                yield self._keyless(program, scope, read, cls)
                continue
            making = lacking(program, scope, read.base, key) if const else None
            omitted = None if making else omission(program, scope, read.base, key)
            if not (making or omitted) or _is_ruled_out(program, scope, read):
                continue
            location = scope.head(read.index)
            if making:
                reason = _exemption(program, scope, read, key, making)
                yield (
                    self.exempt(reason, location)
                    if reason
                    else self._absent(program, scope, read, key, making)
                )
            elif omitted and (omitted.site.id, omitted.result) not in failed:
                reason = _omission_exemption(program, scope, read, omitted)
                failed.update(() if reason else [(omitted.site.id, omitted.result)])
                yield (
                    self.exempt(reason, location)
                    if reason
                    else self._omitted(program, scope, read, omitted)
                )

    def _absent(
        self, program: Program, scope: Scope, read: v.Subscript, key: object, making: Making
    ) -> Finding:
        first, is_result = making.layouts[0], _is_plain_result(program, scope, read)
        if is_result:
            message = f"no dict that `{first.scope.name}` returns has the key {key!r}"
        elif first.given and all(layout.given for layout in making.layouts):
            message = f"{first.given.title} has no {first.given.noun} {key!r}"
        else:
            passed = " that its callers pass" * bool(making.parameters)
            message = f"no dict{passed} in `{scope.quote(read.base, 40)}` has the key {key!r}"
        evidence = [_made(layout, is_result) for layout in making.layouts[:_LAYOUTS_SHOWN]]
        names = (name for name in making.keys if isinstance(name, str))
        candidates, match = suggest(str(key), names)
        quote = scope.source(read.index)[-1:]
        edit = Replace(scope.location(read.index), f"{quote}{match}{quote}")
        return self.finding(
            message,
            scope.head(read.index),
            level=Level.WARNING if making.parameters or making.is_declared else None,
            evidence=[*evidence, *handler_evidence(program, scope, read)],
            help=asked(map(repr, candidates)) or "read a key that it has, or add this one",
            repair=Repair(f"Use {match!r}", (edit,)) if match.isidentifier() else None,
        )

    def _omitted(
        self, program: Program, scope: Scope, read: v.Subscript, omitted: Omission
    ) -> Finding:
        function = omitted.site.callee
        tests = list(own_tests(function, function.values[omitted.result]))[:1]
        way = [
            Evidence(f"when `{function.quote(test)}` is {str(holds).lower()}", function.head(test))
            for test, holds in tests
        ]
        return self.finding(
            f"`{function.name}` may return a dict without the key {scope.quote(read.index)}",
            scope.head(read.index),
            level=Level.NOTE if scope.module.role is Role.SCRIPT else Level.WARNING,
            evidence=[*way, _made(omitted.layout, True), *handler_evidence(program, scope, read)],
            help="test the result first, or give every return the same keys",
        )

    def _keyless(
        self, program: Program, scope: Scope, read: v.Subscript, cls: Scope
    ) -> Finding | Exemption:
        location = scope.head(read.index)
        if reason := excuse_for(program, scope, read, "TypeError"):
            return self.exempt(reason, location)
        return self.finding(
            f"`{cls.name}` of {provider(program, cls.module.name)} is an object, which has no keys",
            location,
            evidence=handler_evidence(program, scope, read),
            help="read the attribute instead",
            subject=f"{cls.name} {scope.literal(read.index)}",
        )

    def _idle(self, program: Program, setting: IdleSetting) -> Finding:
        return self.finding(
            f"{provider(program, setting.package)} has no configuration key `{setting.name}`,"
            " so it has no effect",
            setting.scope.head(setting.place),
            level=Level.WARNING,
            help=f"use `{setting.replacement}`" if setting.replacement else "remove it",
            subject=setting.name,
        )


def _reads(scope: Scope) -> list[v.Subscript]:
    """The subscripts that need their key to be there, as `+=` and `del` also do."""
    assigned = {
        store.target
        for store in scope.body.stores
        if store.value != NONE or store.annotation != NONE
        if not ((update := scope.get(store.value, v.Binary)) and update.left == store.target)
    }
    return [
        value
        for number, value in scope.every(v.Subscript)
        if number not in assigned
        if type(scope.values[value.index]) is not v.Slice
        if scope.body.contexts[value.context].kind is not Within.ANNOTATION
    ]


def _keyless_reply(program: Program, scope: Scope, value_id: Id) -> Scope | None:
    """The class of an SDK's reply, which its older versions gave as a dict."""
    replies = without_none(plain_type_of(program, scope, value_id))
    classes = [
        atom.cls for atom in replies if type(atom) is Instance and not atom.cls.module.is_stub
    ]
    if not classes or len(classes) < len(replies):
        return None
    for cls in classes:
        maker = None if cls.module.in_project else maker_of(program, cls)
        if not (maker and maker.is_schema) or shows_member(program, Instance(cls), "__getitem__"):
            return None
    # An annotation alone may be wrong.
    is_seen = without_none(observed_type_of(program, scope, value_id)) == replies
    is_given = any(scope.each(sources(scope, value_id), v.Call))
    return classes[0] if is_seen and is_given and not scope.module.is_test else None


def _is_plain_result(program: Program, scope: Scope, read: v.Subscript) -> bool:
    call_id, path = producing_call(scope, read.base)
    is_own = not path and bool(own_callees(program, scope, call_id))
    return is_own and record_of(program, scope, scope.origin(read.base)) is not None


def _is_ruled_out(program: Program, scope: Scope, read: v.Subscript) -> bool:
    """Whether the tests on the way, as `isinstance(result, tuple)`, let no plain dict through."""
    plain, result = library_class(program, "builtins.dict"), scope.origin(read.base)
    if plain is None:
        return False
    for test, holds in (atom for each in own_tests(scope, read) for atom in atoms_of(scope, *each)):
        call = scope.get(test, v.Call)
        is_about = call and len(call.args) == 2 and scope.origin(call.args[0]) == result
        if call and is_about and "builtins.isinstance" in dotted_names(program, scope, test):
            several = scope.get(call.args[1], v.Display)
            if not holds and any(
                cls in ancestry(program, plain)
                for named in (several.items if several else call.args[1:])
                for cls in classes_at(program, scope, named)
            ):
                return True
    narrowed = type_of(program, scope, read.base)
    return narrowed != type_of(program, scope, result) and all(
        type(atom) is Instance
        and not (is_subclass(program, plain, atom.cls) or is_typed_dict(program, atom.cls))
        for atom in without_none(narrowed)
    )


def _made(layout: Layout, is_result: bool) -> Evidence:
    scope, keys = layout.scope, [repr(key) for key in layout.entries]
    noun = layout.given.noun if layout.given else "key"
    listed = f"the {noun}s " + ", ".join(keys[:8]) + ", ..." * (len(keys) > 8) if keys else "`{}`"
    if layout.id == NONE:
        return Evidence(f"`{scope.name}` declares {listed}", scope.name_location)
    text = f"`{scope.name}` returns {listed}" if is_result else f"it is made here, with {listed}"
    return Evidence(text, scope.head(layout.id))


def _exemption(
    program: Program, scope: Scope, read: v.Subscript, key: object, making: Making
) -> Reason | None:
    for move in making.route:
        call = move.scope.get(move.id, v.Call)
        if call and is_replaced(program, scope, type_of(program, move.scope, call.func)):
            return CallExcuse.REPLACED
    base, parameters = scope.path(read.base), {source.scope for source in making.parameters}
    is_steered = False
    for part in consulted_at(program, scope, read):
        inner, test = part.scope, part.scope.values[part.id]
        if type(test) is v.Compare and test.ops[0] in ("in", "not in"):
            asked_for = inner.literal(test.operands[0])
            is_own = inner.path(test.operands[1]) == base and asked_for not in making.keys
            is_view = inner.source(test.operands[1]).startswith(base + ".")  # `frame.columns`
            if is_own or (is_view and asked_for == key):
                return Spared.KEY_TESTED
        elif (type(test) is v.Call and key in map(inner.literal, test.args)) or (
            not making.keys and inner.path(part.id) == base
        ):
            return Spared.KEY_TESTED
        is_steered |= type(test) is v.Param and inner in parameters
    return Spared.STEERED if is_steered else excuse_for(program, scope, read, *_ERRORS)


def _is_written_out(site: CallSite, part: Consulted) -> bool:
    """Whether a test reads a parameter that is given a display, or an object just made."""
    parameter = part.scope.get(part.id, v.Param) if part.scope is site.callee else None
    method = site.scope.get(site.call.func, v.Attr)
    if parameter and method and parameter.index < site.implicit:
        return site.scope.get(site.scope.origin(method.base), v.Call) is not None
    argument = site.scope.origin(site.match().argument(parameter.index)) if parameter else NONE
    given = site.scope.get(argument, v.Value)
    return isinstance(given, (v.Display, v.DictDisplay)) and bool(given.items)


def _omission_exemption(
    program: Program, scope: Scope, read: v.Subscript, omitted: Omission
) -> Reason | None:
    call, function = omitted.site.call, omitted.site.callee
    if is_replaced(program, scope, type_of(program, scope, call.func)):
        return CallExcuse.REPLACED
    ours = list(consulted_at(program, scope, read))
    theirs = list(consulted_at(program, function, function.values[omitted.result]))
    if any(
        part.scope is scope and producing_call(scope, part.id)[0] == omitted.site.id
        for part in ours
    ):
        return Spared.KEY_TESTED
    # The caller has asked what the function asks, or about something that it passes.
    asked_about = {
        part.scope.path(part.id) for part in theirs if not part.scope.get(part.id, v.Local)
    }
    if any(part.scope.get(part.id, v.Param) for part in theirs):
        method = scope.get(call.func, v.Attr)
        given = [*scope.arguments(call), *([method.base] if method else [])]
        behind = (at for at, _ in scope.each(sources(scope, *given), v.Local))
        asked_about.update(map(scope.path, (*given, *behind)))
    if any(_is_written_out(omitted.site, part) for part in theirs):
        return Spared.RETURN_CHOSEN
    ours += (part for loop in scope.loops(read) for part in consulted(program, scope, loop))
    asked_about.discard("")
    if scope.module.is_test or any(part.scope.path(part.id) in asked_about for part in ours):
        return Spared.RETURN_CHOSEN
    # Such a return says that there is nothing to go on with, so the caller must fail either way.
    is_empty = omitted.layout.id == function.origin(omitted.result) and not omitted.layout.entries
    is_lost = is_empty or hiding_handler(program, scope, read)
    return excuse_for(program, scope, read, *_ERRORS) or (Spared.NO_RESULT if is_lost else None)
