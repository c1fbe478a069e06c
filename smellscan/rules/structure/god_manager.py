"""Classes that have gathered the work of several."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from smellscan.conventions.lexicon import Lexicon
from smellscan.conventions.words import words_of
from smellscan.core.advice import Group
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.dataflow.effects import Effect, Effects, Kind
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.structure._class_parts import (
    changing_fields,
    host_of,
    methods_of,
    own_mixins,
    project_bases,
)
from smellscan.rules.structure._concerns import concerns_of, may_mix_concerns, paths_naming
from smellscan.rules.structure._method_groups import method_groups
from smellscan.rules.structure._sizes import total_size
from smellscan.rules.structure._wording import listed, quoted
from smellscan.rules.wording import named

Count = Annotated[int, Meta(ge=1)]
_VISITOR_PREFIXES = ("visit", "depart_", "leave_")
_LONG_METHOD = 100
_STATEMENTS_PER_CONCERN = 2
_MIN_STATEMENTS = 400
_LARGE, _HUGE = 1.5, 3  # times `min_statements`
_MOST_SHARED_FIELDS = 3  # what a group's class could be given when it is made
_GROUP_METHODS, _GROUP_STATEMENTS = 0.4, 0.2  # of the limits, in a group that is worth a class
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

    COHESIVE = "cohesive"
    METHOD_PER_CASE = "method-per-case"
    TRACING = "tracing"


class GodManagerOptions(RuleOptions, frozen=True):
    """A class has bulk when it reaches the first three, and mixes concerns with the last two."""

    min_methods: Count = 15
    min_statements: Count | None = None  # one that is set has no leeway
    min_statements_per_method: Count = 15
    min_concerns: Annotated[int, Meta(ge=2)] = 4
    min_users: Annotated[int, Meta(ge=0)] = 3

    @property
    def limit(self) -> int:
        """The fewest statements of a class with bulk."""
        return self.min_statements or _MIN_STATEMENTS


class _Unit(NamedTuple):
    """A class together with the mixins that only it uses."""

    cls: Scope
    mixins: tuple[Scope, ...]
    methods: list[Scope]
    statements: int
    bulk: int  # the same, without what makes a method too long by itself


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
        if _inherited_size(program, cls) < options.limit:
            return None
        unit = _unit(program, cls)
        has_many = len(unit.methods) >= options.min_methods
        return unit if has_many and unit.bulk >= self._least(unit) else None

    def _least(self, unit: _Unit) -> int:
        by_methods = self.options.min_statements_per_method * len(unit.methods)
        return max(self.options.limit, by_methods)

    def _bulk_finding(self, program: Program, unit: _Unit) -> Finding | Exemption:
        groups = method_groups(program, (unit.cls, *unit.mixins), unit.methods, {})
        if (level := self._bulk_level(program, unit, groups)) is None:
            return self.exempt(Spared.COHESIVE, unit.cls.name_location)
        mixins = counted(len(unit.mixins), "mixin")
        mixed = f", with {mixins} that only it uses," if unit.mixins else ""
        size = f"{len(unit.methods)} methods and {unit.statements:,} statements"
        advice = "make a class of each group, with the fields that it owns"
        finding = self._finding(
            unit,
            f"{named(unit.cls)}{mixed} has {size}",
            groups,
            [*map(_group_evidence, groups), *map(_mixin_evidence, unit.mixins)],
            "move each stage of its work into a class" if groups[0].stays else advice,
        )
        is_spread = unit.mixins and self.options.min_statements is None
        if is_spread and _size(program, methods_of(unit.cls)) < _HUGE * self.options.limit:
            return self.tentative(finding)  # a facade over topic mixins is mostly meant
        return replace(finding, level=level)

    def _bulk_level(self, program: Program, unit: _Unit, groups: list[Group]) -> Level | None:
        """One job may have bulk too, so it takes groups that could leave, or sheer size."""
        options, changing = self.options, changing_fields(program, unit.methods)
        is_large = unit.statements >= _LARGE * options.limit
        # Only in a large class is it worth handing the same settings to several new ones.
        ties = changing if is_large else {name for it in groups for name in it.shared_fields}
        bound = [group for group in groups if _is_bound(group, ties)]
        is_whole = 2 * _total(bound) > unit.statements
        free = [group for group in groups if not group.stays and group not in bound]
        classes = [
            group
            for group in free
            if len(group.methods) >= _GROUP_METHODS * options.min_methods
            and group.statements >= _GROUP_STATEMENTS * options.limit
        ]
        if unit.mixins:  # they divide a class, unless they all work on the same state
            is_note = is_whole and any(changing.intersection(it.shared_fields) for it in bound)
        elif len(classes) > 1 and 3 * _total(classes) > unit.statements:
            return Level.WARNING if is_large else Level.NOTE
        else:
            is_note = is_large and (
                not is_whole or bool(classes and concerns_of(program, unit.methods, 2))
            )
        is_note |= options.min_statements is not None and not is_whole
        return Level.NOTE if is_note or unit.statements >= _HUGE * options.limit else None

    def _check_concerns(self, program: Program, cls: Scope) -> Iterator[Finding]:
        """Other files are read last, so that their edits leave most results standing."""
        least, least_users = self.options.min_concerns, self.options.min_users
        if _inherited_size(program, cls) < least * _STATEMENTS_PER_CONCERN:
            return
        if len(paths := paths_naming(program, cls)) < least_users:
            return
        methods = [method for part in _lineage(program, cls) for method in methods_of(part)]
        if not may_mix_concerns(program, methods, least):
            return
        users = [path for path in paths if (it := program.project.module(path)) and not it.is_test]
        unit = _unit(program, cls)
        if len(users) >= least_users and (concerns := concerns_of(program, unit.methods, least)):
            words = listed(_CONCERN_WORDS.get(kind, kind) for kind in concerns)
            # A method with several concerns goes with the one that fewest others have.
            commonest_first = sorted(concerns, key=lambda kind: -len(concerns[kind]))
            jobs = {method.name: kind for kind in commonest_first for method in concerns[kind]}
            groups = method_groups(program, (cls, *unit.mixins), unit.methods, jobs)
            evidence = [_concern_evidence(kind, found) for kind, found in concerns.items()]
            yield self._finding(
                unit,
                f"{named(cls)} itself works with {words}, and is used by "
                f"{counted(len(users), 'module')}",
                groups,
                [*evidence, *map(_group_evidence, groups)],
                "give each concern a class, so that its users depend only on what they need",
            )

    def _finding(
        self, unit: _Unit, message: str, groups: list[Group], evidence: list[Evidence], advice: str
    ) -> Finding:
        cls = unit.cls
        finding = self.finding(
            message,
            cls.name_location,
            evidence=evidence,
            help=advice,
            extent=cls.extent,
            subject=cls.qualname,
        )
        return replace(finding, size=unit.statements, groups=tuple(groups))


def _lineage(program: Program, cls: Scope) -> list[Scope]:
    """No less than the classes of its unit, and found without looking for subclasses."""
    classes = [cls]
    for known in classes:
        classes += [base for base in project_bases(program, known) if base not in classes]
    return classes


def _inherited_size(program: Program, cls: Scope) -> int:
    return _size(program, _lineage(program, cls))


def _unit(program: Program, cls: Scope) -> _Unit:
    mixins = own_mixins(program, cls)
    methods = [method for part in (cls, *mixins) for method in methods_of(part)]
    sizes = [total_size(program, method) for method in methods]
    bulk = sum(min(size, _LONG_METHOD) for size in sizes)
    return _Unit(cls, mixins, methods, sum(sizes), bulk)


def _size(program: Program, scopes: list[Scope]) -> int:
    return sum(total_size(program, scope) for scope in scopes)


def _total(groups: list[Group]) -> int:
    return sum(group.statements for group in groups)


def _is_bound(group: Group, ties: set[str]) -> bool:
    """Whether a group needs much of the rest."""
    shared, callees = ties.intersection(group.shared_fields), {it.callee for it in group.calls}
    return len(shared) > _MOST_SHARED_FIELDS or len(callees) > len(group.methods)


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


def _group_evidence(group: Group) -> Evidence:
    size = f"{counted(len(group.methods), 'method')} and {counted(group.statements, 'statement')}"
    lists = {
        f"{'the class keeps' if group.stays else 'a group of'} {size}:": [
            method.name for method in group.methods
        ],
        "a base class declares": list(group.required),
        "it owns": list(group.fields),
        "it shares": list(group.shared_fields),
        "it would call out to": [call.callee for call in group.calls],
    }
    clauses = (f"{lead} {quoted(dict.fromkeys(names))}" for lead, names in lists.items() if names)
    return Evidence("; ".join(clauses), group.methods[0].location)


def _mixin_evidence(mixin: Scope) -> Evidence:
    methods = counted(len(methods_of(mixin)), "method")
    return Evidence(f"{named(mixin)} adds {methods}", mixin.name_location)


def _concern_evidence(kind: Kind, found: dict[Scope, Effect]) -> Evidence:
    names = quoted(method.name for method in found)
    return Evidence(f"{kind}: {names}", next(iter(found.values())).location)
