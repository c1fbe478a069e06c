"""Classes that have gathered the work of several."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from msgspec import Meta

from smellscan.analysis.class_parts import host_of, methods_of, own_mixins, project_bases
from smellscan.analysis.method_groups import MethodGroup, method_groups
from smellscan.analysis.sizes import total_size
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.structure._wording import counted, named, quoted

Count = Annotated[int, Meta(ge=1)]
_VISITOR_PREFIXES = ("visit", "depart_", "leave_")
_SHOWN_GROUPS = 6


class GodManagerOptions(RuleOptions, frozen=True):
    """A class has bulk when it reaches all of the first three."""

    min_methods: Count = 15
    min_statements: Count = 400
    min_statements_per_method: Count = 15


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
    options_type = GodManagerOptions
    options: GodManagerOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Report each such class of a module."""
        for cls in () if module.is_test else module.scope.children:
            if cls.kind == "class" and (unit := self._bulky(program, cls)):
                host = host_of(program, cls)
                if host is None or not self._bulky(program, host):
                    yield self._bulk_finding(program, unit)

    def _bulky(self, program: Program, cls: Scope) -> _Unit | None:
        options = self.options
        if _inherited_size(program, cls) < options.min_statements:
            return None
        unit = _unit(program, cls)
        count = len(unit.methods)
        has_bulk = (
            count >= options.min_methods
            and unit.statements >= options.min_statements
            and unit.statements >= options.min_statements_per_method * count
        )
        return unit if has_bulk and not _is_exempt(unit) else None

    def _bulk_finding(self, program: Program, unit: _Unit) -> Finding:
        cls = unit.cls
        groups = method_groups(program, unit.methods)
        groups.sort(key=lambda group: -_size(program, group.methods))
        mixed = (
            f", with {counted(len(unit.mixins), 'mixin')} that only it uses," if unit.mixins else ""
        )
        evidence = [_group_evidence(program, group) for group in groups[:_SHOWN_GROUPS]]
        evidence += [
            Evidence(
                f"{named(mixin)} adds {counted(len(methods_of(mixin)), 'method')}",
                mixin.name_location,
            )
            for mixin in unit.mixins
        ]
        advice = "make a class of each group, with the fields that only it uses"
        return self.finding(
            f"{named(cls)}{mixed} has {len(unit.methods)} methods and {unit.statements:,} statements",
            cls.name_location,
            evidence=evidence,
            help=advice if len(groups) > 1 else "move each stage of its work into a class",
            extent=cls.extent,
            subject=cls.qualname,
        )


def _inherited_size(program: Program, cls: Scope) -> int:
    """No less than the size of its unit, and found without looking for subclasses."""
    classes = [cls]
    for one in classes:
        classes += [base for base in project_bases(program, one) if base not in classes]
    return _size(program, classes)


def _unit(program: Program, cls: Scope) -> _Unit:
    mixins = own_mixins(program, cls)
    methods = [method for part in (cls, *mixins) for method in methods_of(part)]
    return _Unit(cls, mixins, methods, _size(program, methods))


def _size(program: Program, scopes: list[Scope]) -> int:
    return sum(total_size(program, scope) for scope in scopes)


def _is_exempt(unit: _Unit) -> bool:
    """A visitor needs a method for each kind of node, and a test class one for each case."""
    names = [method.name.lstrip("_") for method in unit.methods]
    visits = sum(name.startswith(_VISITOR_PREFIXES) for name in names)
    tests = sum(name.startswith("test") for name in names)
    return 3 * visits > len(names) or 2 * tests > len(names)


def _group_evidence(program: Program, group: MethodGroup) -> Evidence:
    size = f"{len(group.methods)} methods and {counted(_size(program, group.methods), 'statement')}"
    names = quoted(dict.fromkeys(method.name for method in group.methods), 4)
    fields = f"; only they use {quoted(group.fields, 3)}" if group.fields else ""
    return Evidence(f"a group of {size}: {names}{fields}", group.methods[0].name_location)
