"""Classes that have gathered the work of several."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta

from smellscan.conventions.lexicon import Lexicon
from smellscan.conventions.words import words_of
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.dataflow.effects import Effect, Effects, Kind
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.structure._class_parts import host_of, methods_of, own_mixins, project_bases
from smellscan.rules.structure._concerns import concerns_of, users_of
from smellscan.rules.structure._method_groups import MethodGroup, method_groups
from smellscan.rules.structure._sizes import total_size
from smellscan.rules.structure._wording import listed, quoted
from smellscan.rules.wording import named

Count = Annotated[int, Meta(ge=1)]
_VISITOR_PREFIXES = ("visit", "depart_", "leave_")
_SHOWN_GROUPS = 6
_STATEMENTS_PER_CONCERN = 2
_CONCERN_WORDS = {
    Kind.NETWORK: "the network",
    Kind.DATABASE: "a database",
    Kind.PROCESS: "processes",
    Kind.QUEUE: "a queue",
    Kind.CACHE: "a cache",
    Kind.TEMPLATE: "templates",
    Kind.IMAGE: "images",
}


class Spared(Reason):
    """See the rule's page."""

    METHOD_PER_CASE = "method-per-case"
    TRACING = "tracing"


class GodManagerOptions(RuleOptions, frozen=True):
    """A class has bulk when it reaches the first three, and mixes concerns with the last two."""

    min_methods: Count = 15
    min_statements: Count = 400
    min_statements_per_method: Count = 15
    min_concerns: Annotated[int, Meta(ge=2)] = 4
    min_users: Annotated[int, Meta(ge=0)] = 3


class _Unit(NamedTuple):
    """A class together with the mixins that only it uses."""

    cls: Scope
    mixins: tuple[Scope, ...]
    methods: list[Scope]
    statements: int


class GodManager(ProgramRule):
    """Names the groups of methods that could each be a class."""

    name = "god-manager"
    family = "structure"
    level = Level.WARNING
    tables = (Effects, Lexicon)
    options_type = GodManagerOptions
    options: GodManagerOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Report each such class of a module."""
        for cls in () if module.is_test else module.scope.children:
            if cls.kind != "class":
                continue
            unit = self._bulky(program, cls)
            if unit is None:
                yield from self._check_concerns(program, cls)
            elif _has_method_per_case(unit):
                yield self.exempt(Spared.METHOD_PER_CASE, cls.name_location)
            elif unit.statements - sum(map(_tracing_size, unit.methods)) < self._least(unit):
                yield self.exempt(Spared.TRACING, cls.name_location)
            elif not ((host := host_of(program, cls)) and self._bulky(program, host)):
                yield self._bulk_finding(program, unit)

    def _bulky(self, program: Program, cls: Scope) -> _Unit | None:
        options = self.options
        if _inherited_size(program, cls) < options.min_statements:
            return None
        unit = _unit(program, cls)
        has_many = len(unit.methods) >= options.min_methods
        return unit if has_many and unit.statements >= self._least(unit) else None

    def _least(self, unit: _Unit) -> int:
        by_methods = self.options.min_statements_per_method * len(unit.methods)
        return max(self.options.min_statements, by_methods)

    def _bulk_finding(self, program: Program, unit: _Unit) -> Finding:
        groups = method_groups(program, unit.methods)
        groups.sort(key=lambda group: -_size(program, group.methods))
        mixins = counted(len(unit.mixins), "mixin")
        mixed = f", with {mixins} that only it uses," if unit.mixins else ""
        size = f"{len(unit.methods)} methods and {unit.statements:,} statements"
        evidence = [_group_evidence(program, group) for group in groups[:_SHOWN_GROUPS]]
        evidence += [_mixin_evidence(mixin) for mixin in unit.mixins]
        advice = "make a class of each group, with the fields that only it uses"
        return self.finding(
            f"{named(unit.cls)}{mixed} has {size}",
            unit.cls.name_location,
            evidence=evidence,
            help=advice if len(groups) > 1 else "move each stage of its work into a class",
            extent=unit.cls.extent,
            subject=unit.cls.qualname,
        )

    def _check_concerns(self, program: Program, cls: Scope) -> Iterator[Finding]:
        least = self.options.min_concerns
        if _inherited_size(program, cls) < least * _STATEMENTS_PER_CONCERN:
            return
        users = users_of(program, cls)
        if len(users) < self.options.min_users:
            return
        if concerns := concerns_of(program, _unit(program, cls).methods, least):
            words = listed((_CONCERN_WORDS.get(kind, kind) for kind in concerns), len(concerns))
            yield self.finding(
                f"{named(cls)} itself works with {words}, and is used by "
                f"{counted(len(users), 'module')}",
                cls.name_location,
                evidence=[_concern_evidence(kind, found) for kind, found in concerns.items()],
                help="give each concern a class, so that its users depend only on what they need",
                extent=cls.extent,
                subject=cls.qualname,
            )


def _inherited_size(program: Program, cls: Scope) -> int:
    """No less than the size of its unit, and found without looking for subclasses."""
    classes, seen = [cls], {cls}
    for one in classes:
        new = [base for base in project_bases(program, one) if base not in seen]
        seen.update(new)
        classes += new
    return _size(program, classes)


def _unit(program: Program, cls: Scope) -> _Unit:
    mixins = own_mixins(program, cls)
    methods = [method for part in (cls, *mixins) for method in methods_of(part)]
    return _Unit(cls, mixins, methods, _size(program, methods))


def _size(program: Program, scopes: list[Scope]) -> int:
    return sum(total_size(program, scope) for scope in scopes)


def _tracing_size(method: Scope) -> int:
    """The statements that run only while a debugging flag is set."""
    tracing: set[int] = set()
    for number, statement in enumerate(method.body.statements):
        flag = method.path(statement.operands[0]) if statement.kind == "if" else ""
        if "debug" in words_of(flag.rpartition(".")[2]) and not method.block(number, "else"):
            tracing.update(range(number, statement.end))
    return len(tracing)


def _has_method_per_case(unit: _Unit) -> bool:
    """A visitor and a parser need a method for each kind of node or rule."""
    names = [method.name.lstrip("_") for method in unit.methods]
    visits = sum(name.startswith(_VISITOR_PREFIXES) for name in names)
    rules = sum(name.startswith("parse_") for name in names)
    bases = (unit.cls.outer.last_name(base) for base in unit.cls.header.bases)
    has_base = any(base.endswith(("Visitor", "NodeTransformer")) for base in bases)
    return has_base or 3 * visits > len(names) or 2 * rules > len(names)


def _group_evidence(program: Program, group: MethodGroup) -> Evidence:
    size = f"{len(group.methods)} methods and {counted(_size(program, group.methods), 'statement')}"
    names = quoted(dict.fromkeys(method.name for method in group.methods), 4)
    fields = f"; only they use {quoted(group.fields, 3)}" if group.fields else ""
    return Evidence(f"a group of {size}: {names}{fields}", group.methods[0].name_location)


def _mixin_evidence(mixin: Scope) -> Evidence:
    methods = counted(len(methods_of(mixin)), "method")
    return Evidence(f"{named(mixin)} adds {methods}", mixin.name_location)


def _concern_evidence(kind: Kind, found: dict[Scope, Effect]) -> Evidence:
    names = quoted((method.name for method in found), 4)
    return Evidence(f"{kind}: {names}", next(iter(found.values())).location)
