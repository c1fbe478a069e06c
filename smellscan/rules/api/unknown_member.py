"""A name imported from, or an attribute read on, something that lacks it."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from smellscan.absence.abstract import lacks_everywhere
from smellscan.absence.annotations import is_extension_point, is_result_suspect
from smellscan.absence.attributes import (
    judge_read,
    lacking_despite_annotation,
    lacking_entry,
    lacking_fallback,
    lacking_part,
)
from smellscan.absence.classes import is_instance_only
from smellscan.absence.computed import changes_import_system
from smellscan.absence.doubts import Doubt, MembersTable
from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.absence.futile import ALWAYS_FAILS, is_futile
from smellscan.absence.judging import Outcome, judge
from smellscan.absence.missing_imports import import_excuse, is_built
from smellscan.absence.modules import is_only_for_type_checkers
from smellscan.absence.probes import is_probed, is_set_by_embedded_code
from smellscan.absence.stand_ins import may_be_stood_in_for
from smellscan.absence.standing import NOT_BORNE_OUT, Standing, standing_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.dataflow.conditions.reachability import is_never_evaluated
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.mock.targets import Patch, may_be_mock, patches
from smellscan.program.names.imports import Importable, files_of, imported_module
from smellscan.program.names.resolution import builtin_symbols, module_symbols
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import evaluators, observed_type_of, type_of
from smellscan.program.types.members import attribute_type
from smellscan.program.types.model import (
    ClassValue,
    Instance,
    Type,
    Why,
    without_none,
)
from smellscan.program.types.models import TypesTable
from smellscan.rules.api._advice import Advice, advise, public_path
from smellscan.rules.api._member_wording import (
    absence_message,
    advice_here,
    import_repair,
    read_repair,
)
from smellscan.rules.api._refusals import Refusal, refusals
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import (
    describe_type,
    handler_evidence,
    origin_evidence,
    part_evidence,
)

_FAILS_AT_ONCE = Evidence("the patch fails as it starts, before the test's own code runs")
_UNCONFIRMED = Evidence("only an annotation says so, and the library behind it has such a method")
_MANY_KINDS = Evidence("that class is only declared, and other packages may supply a subclass")
_CHECK_ANNOTATION = "if the value is of another class, correct the annotation"


Report = Finding | Exemption


class Spared(Reason):
    """Why a name that is proven absent is not reported."""

    PROBED = "probed"
    UNEVALUATED = "never-evaluated"
    EMBEDDED = "set-by-embedded-code"
    PATCHED = "patched"
    SUBMODULE = "late-submodule"
    CONTRADICTED = "contradicted-annotation"


class UnknownMember(ProgramRule):
    name = "unknown-member"
    family = "api"
    level = Level.ERROR
    tables = (MembersTable, TypesTable)

    def check_scope(self, scope: Scope, program: Program) -> Iterable[Report]:
        for _, value in scope.each(scope.body.imports, v.Imported):
            yield from self._check_import(program, scope, value)
        for read in scope.body.reads:
            yield from self._check_read(program, scope, read)
        yield from (self._refused(program, scope, found) for found in refusals(program, scope))

    def check(self, module: Module, program: Program) -> Iterable[Report]:
        for patch in patches(program, module):
            yield from self._check_patch(program, patch)

    def _check_import(self, program: Program, scope: Scope, value: v.Imported) -> Iterator[Report]:
        source = imported_module(program, scope.module, value)
        if source is None or value.name in ("", "*"):
            return
        steps, verdict = [], None
        if module_symbols(program, source, value.name):
            if scope.module.is_stub or not is_only_for_type_checkers(program, source, value.name):
                return
            steps = [Evidence(f"`{source.name}` binds it only under `TYPE_CHECKING`")]
        else:
            verdict = judge(program, scope.module, (source,), value.name)
            if verdict is not Outcome.ABSENT and type(verdict) is not Doubt:
                return
        start = value.col + 1
        location = Location(
            scope.module.path, value.line, start, value.line, start + len(value.name)
        )
        reason = (
            verdict if type(verdict) is Doubt else _import_excuse(program, scope, value, source)
        )
        is_tried = reason is Excuse.EXPECTED_FAILURE and source.in_project
        if is_tried and not is_built(program, value.name) and is_futile(program, scope, value):
            steps.append(ALWAYS_FAILS)
        elif reason:
            yield self.exempt(reason, location)
            return
        advice = (
            Advice("import it from where it is defined")
            if verdict is None
            else advice_here(program, scope, source, value.name)
        )
        finding = self._absent(program, (source,), value.name, location, advice)
        yield replace(
            finding,
            level=Level.WARNING if reason else finding.level,
            evidence=(*steps, *handler_evidence(program, scope, value)),
            reproduce="" if source.in_project else f"from {source.name} import {value.name}",
            repair=import_repair(scope, value, location, advice),
        )

    def _check_read(self, program: Program, scope: Scope, read: Id) -> Sequence[Report]:
        verdict = judge_read(program, scope, read)
        if type(verdict) is Doubt:
            return [self.exempt(verdict, scope.head(read))]
        report = self._missing
        owners: Type = ()
        if verdict is Outcome.FOUND:
            report, owners = self._outranked, lacking_despite_annotation(program, scope, read)
        elif (
            verdict is not Outcome.ABSENT
            and (fallback := lacking_fallback(program, scope, read)) != NONE
        ):
            report, owners = self._fallback, type_of(program, scope, fallback)
        elif type(verdict) is Why:
            report, owners = self._entry, lacking_entry(program, scope, read)
            if not owners:
                report, owners = self._part, lacking_part(program, scope, read)
        if not owners and verdict is not Outcome.ABSENT:
            return ()
        value = scope.values[read]
        assert type(value) is v.Attr
        owners = owners or without_none(type_of(program, scope, value.base))
        if reason := _read_excuse(program, scope, value, owners):
            return [self.exempt(reason, scope.head(value))]
        return [report(program, scope, value, owners)]

    def _refused(self, program: Program, scope: Scope, refusal: Refusal) -> Report:
        value, owners, cause, is_mock, message = refusal
        if not is_mock and may_be_mock(program, scope, value, owners):
            return self.exempt(Spared.PATCHED, scope.head(value))
        if reason := _excuse(program, scope, value, value.name, owners) or excuse_for(
            program, scope, value, "ValueError"
        ):
            return self.exempt(reason, scope.head(value))
        if message:
            return self.finding(
                f"{message}, so it cannot be assigned",
                scope.head(value),
                evidence=[cause, *handler_evidence(program, scope, value)],
                help="set what it is worked out from, make a changed copy, or allow the assignment",
                subject=value.name,
            )
        advice = advise(program, owners[0], value.name)
        finding = self._absent(program, owners, value.name, scope.head(value), advice)
        steps = (cause, *finding.evidence, *handler_evidence(program, scope, value))
        return replace(finding, evidence=steps)

    def _missing(self, program: Program, scope: Scope, value: v.Attr, owners: Type) -> Report:
        standing = standing_of(program, scope, value)
        if standing is Standing.CONTRADICTED:
            return self.exempt(Spared.CONTRADICTED, scope.head(value))
        if scope.module.is_test and is_extension_point(program, value, owners):
            return self.exempt(Doubt.SUBCLASS, scope.head(value))
        advice = advice_here(program, scope, owners[0], value.name)
        finding = self._absent(program, owners, value.name, scope.head(value), advice)
        steps = [*origin_evidence(program, scope, value.base, owners), *finding.evidence]
        if standing is Standing.DOUBTFUL:
            message = f"`{scope.quote(value.base, 50)}` does not fit its annotation: "
            text = "correct the annotation or, if that is right, the use"
            finding = replace(
                finding, level=Level.NOTE, message=message + finding.message, help=text
            )
        elif caveat := _caveat(program, scope, value, owners, standing):
            steps.append(caveat)
            text = f"{advice.text or 'use a member that it has'} ({_CHECK_ANNOTATION})"
            finding = replace(finding, level=Level.WARNING, help=text)
        return replace(
            finding,
            evidence=(*steps, *handler_evidence(program, scope, value)),
            repair=read_repair(scope, value, advice),
        )

    def _outranked(self, program: Program, scope: Scope, value: v.Attr, owners: Type) -> Finding:
        """The declared class has the member, but what the value is seen to be has not."""
        is_certain = owners == without_none(observed_type_of(program, scope, value.base))
        declared = without_none(type_of(program, scope, value.base))
        advice = Advice("make the value and its annotation agree")
        finding = self._absent(program, owners, value.name, scope.head(value), advice)
        steps = (
            *origin_evidence(program, scope, value.base, declared),
            Evidence(
                f"that is only declared: it {'is' if is_certain else 'may be'} really"
                f" {describe_type(owners)}"
            ),
            *finding.evidence,
            *handler_evidence(program, scope, value),
        )
        return replace(
            finding, level=finding.level if is_certain else Level.WARNING, evidence=steps
        )

    def _fallback(self, program: Program, scope: Scope, value: v.Attr, owners: Type) -> Finding:
        advice = advise(program, owners[0], value.name)
        finding = self._absent(program, owners, value.name, scope.head(value), advice)
        choice = scope.origin(value.base)
        text = f"`{scope.quote(choice)}` falls back on {describe_type(owners)}"
        steps = (Evidence(text, scope.head(choice)), *handler_evidence(program, scope, value))
        return replace(finding, level=Level.WARNING, evidence=steps)

    def _entry(self, program: Program, scope: Scope, value: v.Attr, owners: Type) -> Finding:
        advice = advise(program, owners[0], value.name)
        finding = self._absent(program, owners, value.name, scope.head(value), advice)
        text = f"`{scope.quote(value.base)}` comes out of a dict that holds {describe_type(owners)}"
        steps = (Evidence(text), *finding.evidence, *handler_evidence(program, scope, value))
        return replace(finding, level=Level.WARNING, evidence=steps)

    def _part(self, program: Program, scope: Scope, value: v.Attr, owners: Type) -> Finding:
        advice = advise(program, owners[0], value.name)
        finding = self._absent(program, owners, value.name, scope.head(value), advice)
        steps = (part_evidence(scope, value.base, owners), *finding.evidence)
        steps += tuple(handler_evidence(program, scope, value))
        return replace(finding, level=Level.WARNING, evidence=steps)

    def _check_patch(self, program: Program, patch: Patch) -> Iterator[Report]:
        scope, owners = patch.scope, patch.owner
        for position, name in enumerate(patch.names, 1):
            verdict = judge(program, scope.module, owners, name)
            if type(verdict) is Doubt:
                yield self.exempt(verdict, scope.head(patch.place))
            elif verdict is Outcome.ABSENT:
                yield from self._absent_target(program, patch, owners, position)
            if verdict is not Outcome.FOUND:
                return
            yield from self._check_class_patch(program, patch, owners, name)
            owners = attribute_type(evaluators(program)[0], owners, name)

    def _absent_target(
        self, program: Program, patch: Patch, owners: Type, position: int
    ) -> Iterator[Report]:
        first, name = without_none(owners)[0], patch.names[position - 1]
        location = patch.scope.head(patch.place)
        is_last = position == len(patch.names)
        if type(first) is Importable and is_last and builtin_symbols(program, name):
            return  # `patch` creates a builtin's name in any module
        if type(first) is Importable and _may_be_submodule(program, first, name):
            yield self.exempt(Spared.SUBMODULE, location)
        elif reason := _excuse(program, patch.scope, patch.scope.values[patch.call], name, owners):
            yield self.exempt(reason, location)
        else:
            finding = self._absent(program, owners, name, location, advise(program, first, name))
            yield replace(finding, evidence=(_FAILS_AT_ONCE, *finding.evidence))

    def _check_class_patch(
        self, program: Program, patch: Patch, owners: Type, name: str
    ) -> Iterator[Report]:
        scope, owner = patch.scope, owners[0]
        if len(owners) > 1 or type(owner) is not ClassValue or not owner.exact:
            return
        if not is_instance_only(program, owner.cls, name):
            return
        if reason := _excuse(program, scope, scope.values[patch.call], name, owners):
            yield self.exempt(reason, scope.head(patch.place))
        else:
            yield self.finding(
                f"the class `{owner.cls.name}` has no `{name}`: only its instances do",
                scope.head(patch.place),
                evidence=[_FAILS_AT_ONCE],
                help="patch an instance, or pass `create=True` (`raising=False` to monkeypatch)",
                subject=name,
            )

    def _absent(
        self, program: Program, owners: Type, name: str, location: Location, advice: Advice
    ) -> Finding:
        owners = without_none(owners)
        messages = dict.fromkeys(absence_message(program, atom, name) for atom in owners)
        path = public_path(program, owners[0]) if len(messages) == 1 else None
        defined = dict.fromkeys(
            Evidence(f"`{atom.cls.name}` is defined here", atom.cls.name_location)
            for atom in owners
            if isinstance(atom, (Instance, ClassValue)) and atom.cls.module.in_project
        )
        return self.finding(
            ", and ".join(messages),
            location,
            evidence=defined,
            help=advice.text,
            reproduce=f"import {path[0]}; {path[1]}.{name}" if path else "",
            subject=name,
        )


def _caveat(
    program: Program, scope: Scope, read: v.Attr, owners: Type, standing: Standing
) -> Evidence | None:
    """Why the type of a read's base is too weak to carry an error."""
    if standing is not Standing.FIRM:
        return NOT_BORNE_OUT
    if is_result_suspect(program, scope, read):
        return _UNCONFIRMED
    return _MANY_KINDS if is_extension_point(program, read, owners) else None


def _may_be_submodule(program: Program, source: Importable, name: str) -> bool:
    """A package may get more modules from a build, or from its own hooks into the import system."""
    if source.in_project and source.is_package and is_built(program, name):
        return True
    is_open = source.is_package and not source.is_stdlib
    return is_open and any(map(changes_import_system, files_of(program, source)))


def _is_deferred(program: Program, scope: Scope, value: v.Imported, source: Importable) -> bool:
    """Whether a function of the same name wraps what only another version of Python has."""
    is_wrapper = scope.kind == "function" and scope.owner is None and scope.name == value.name
    stubs = files_of(program, source) if is_wrapper and source.is_stdlib else ()
    return any(value.name in stub.scope.body.bindings for stub in stubs)


def _import_excuse(
    program: Program, scope: Scope, value: v.Imported, source: Importable
) -> Reason | None:
    if excuse := import_excuse(program, scope, value):
        return excuse
    if _is_deferred(program, scope, value, source):
        return Excuse.OTHER_ENVIRONMENT
    return Spared.SUBMODULE if _may_be_submodule(program, source, value.name) else None


def _read_excuse(program: Program, scope: Scope, read: v.Attr, owners: Type) -> Reason | None:
    if is_never_evaluated(program, scope, read):
        return Spared.UNEVALUATED
    if may_be_mock(program, scope, read, owners) or may_be_stood_in_for(program, scope, owners):
        return Spared.PATCHED
    if is_set_by_embedded_code(scope, read):
        return Spared.EMBEDDED
    return _excuse(program, scope, read, read.name, owners)


def _excuse(
    program: Program, scope: Scope, value: v.Value, name: str, owners: Type
) -> Reason | None:
    if is_probed(program, scope, name, owners):
        return Spared.PROBED
    fails_anywhere = type(value) is v.Attr and lacks_everywhere(program, scope, value)
    return excuse_for(program, scope, value, "AttributeError", fails_anywhere=fails_anywhere)
