"""Files that were cut apart without being separated."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.structure._class_parts import (
    SelfUse,
    host_of,
    methods_of,
    own_mixins,
    project_bases,
    self_uses,
)
from smellscan.rules.structure._private_use import PrivateUse, is_private, private_uses
from smellscan.rules.structure._wording import quoted
from smellscan.rules.wording import named

_SHOWN = 8
_LARGEST_UNIT = 6
_MOST_OUTSIDE = 1
_MOST_BORROWERS = 2


class Spared(Reason):
    """See the rule's page."""

    INTERNAL_INTERFACE = "internal-interface"


class SplitInNameOnlyOptions(RuleOptions, frozen=True):
    """How many private names must cross between the files."""

    min_names: Annotated[int, Meta(ge=1)] = 2


class SplitInNameOnly(ProgramRule):
    """One finding for each set of modules, or of mixins, that is really one unit."""

    name = "split-in-name-only"
    family = "structure"
    level = Level.NOTE
    preview = True
    options_type = SplitInNameOnlyOptions
    options: SplitInNameOnlyOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Report the units that a module is the first of, or holds the class of."""
        if module.is_test or module.is_stub:
            return
        unit = self._unit(program, module)
        if len(unit) > 1 and module.path == min(one.path for one in unit):
            finding = self._modules_finding(program, unit)
            is_spared = _is_convention(program, unit)
            yield self.exempt(Spared.INTERNAL_INTERFACE, finding.location) if is_spared else finding
        for cls in module.scope.children:
            if cls.kind == "class" and any(
                base.module is not module for base in project_bases(program, cls)
            ):
                yield from self._check_mixins(program, cls)

    def _unit(self, program: Program, start: Module) -> list[Module]:
        """The modules joined to one by private names that go both ways."""
        unit = [start]
        for module in unit:
            for path, uses in private_uses(program, module).items():
                other = program.project.module(path)
                if other and other not in unit and self._are_joined(program, module, other, uses):
                    unit.append(other)
        return unit

    def _are_joined(
        self, program: Program, module: Module, other: Module, uses: list[PrivateUse]
    ) -> bool:
        """Two classes that each touch a private member of the other are only collaborators."""
        if other.is_test or not program.project.is_reported(other.path):
            return False
        back = private_uses(program, other).get(module.path, [])
        if len(uses) == len(back) == 1 and all(map(_is_lazy_import, (*uses, *back))):
            return False  # a bridge that each side has kept out of its top level
        weight = sum(0.5 if use.is_member else 1 for use in (*uses, *back))
        if _is_internal(module.path) and _is_internal(other.path):
            weight /= 2  # there an underscore need not mean "for this file only"
        return bool(back) and weight >= self.options.min_names

    def _modules_finding(self, program: Program, unit: list[Module]) -> Finding:
        crossings = [
            (module, other, uses)
            for module in unit
            for other in unit
            if (uses := private_uses(program, module).get(other.path))
        ]
        evidence = [_crossing(*crossing) for crossing in crossings[:_SHOWN]]
        count = sum(len(uses) for _, _, uses in crossings)
        first = crossings[0][2][0]
        return self.finding(
            f"{quoted((module.name for module in unit), 3)} are one unit: they use {count} of "
            "each other's private names",
            first.scope.head(first.id),
            evidence=evidence,
            help="merge them, or move what they share into one and give it a public interface",
            subject=unit[1].name,
        )

    def _check_mixins(self, program: Program, cls: Scope) -> Iterator[Finding]:
        mixins = own_mixins(program, cls)
        if not mixins or host_of(program, cls):
            return
        parts = (cls, *mixins)
        borrowed = {mixin: uses for mixin in mixins if (uses := _borrowed(program, mixin, parts))}
        names = {use.name for uses in borrowed.values() for use in uses}
        if len(names) >= self.options.min_names:
            files = counted(len({part.module for part in (cls, *borrowed)}), "file")
            yield self.finding(
                f"{named(cls)} is one class in {files}: its mixins share "
                f"{counted(len(names), 'private name')} through `self`",
                cls.name_location,
                evidence=[_borrowing(mixin, uses) for mixin, uses in borrowed.items()][:_SHOWN],
                help="turn each mixin into an object that is given what it needs, or merge them",
                subject=cls.qualname,
            )


def _is_convention(program: Program, unit: list[Module]) -> bool:
    """Whether private names cross so widely that the underscore only marks them as internal."""
    used = {path for module in unit for path in private_uses(program, module)}
    inside = {module.path for module in unit}
    public = [path for path in used - inside if not _is_internal(path)]
    if len(unit) > _LARGEST_UNIT or len(public) > _MOST_OUTSIDE:
        return True
    uses = (
        use for module in unit for some in private_uses(program, module).values() for use in some
    )
    paths = {path for use in uses for path in program.project.paths_with("import:" + use.name)}
    borrowers = [
        module
        for module in map(program.project.module, sorted(paths - inside))
        if module and not module.is_test and not inside.isdisjoint(private_uses(program, module))
    ]
    return len(borrowers) > _MOST_BORROWERS


def _is_lazy_import(use: PrivateUse) -> bool:
    return use.scope.kind == "function" and use.scope.get(use.id, v.Imported) is not None


def _is_internal(path: str) -> bool:
    return "/_" in "/" + path.removesuffix("__init__.py")


def _crossing(module: Module, other: Module, uses: list[PrivateUse]) -> Evidence:
    names = quoted((use.name for use in uses), 4)
    return Evidence(
        f"`{module.name}` uses {names} of `{other.name}`", uses[0].scope.head(uses[0].id)
    )


def _borrowing(mixin: Scope, uses: list[SelfUse]) -> Evidence:
    names = quoted((use.name for use in uses), 4)
    return Evidence(
        f"{named(mixin)} uses {names} from another file", uses[0].scope.head(uses[0].id)
    )


def _borrowed(program: Program, mixin: Scope, parts: tuple[Scope, ...]) -> list[SelfUse]:
    """The first use of each private name that a mixin gets from a part in another file."""
    lineage = [one for one in known_ancestors(program, mixin) if one.module.in_project]
    own = {name for one in lineage for name in _declared(program, one)}
    elsewhere = {
        name
        for part in parts
        if part.module is not mixin.module and part not in lineage
        for name in (*_declared(program, part), *_assigned(program, methods_of(part)))
    }
    first: dict[str, SelfUse] = {}
    for method in methods_of(mixin):
        for use in self_uses(program, method):
            if is_private(use.name) and use.name in elsewhere and use.name not in own:
                first.setdefault(use.name, use)
    return list(first.values())


def _declared(program: Program, cls: Scope) -> Iterator[str]:
    """What a class has by itself: methods, class attributes and what `__init__` sets."""
    for name, bindings in cls.body.bindings.items():
        for _, bound in cls.each(bindings[-1:], v.Bound):
            defined = cls.get(bound.value, v.Defined)
            is_stub = defined and bound.context and cls.children[defined.index].kind == "function"
            if bound.value != NONE and not is_stub:  # a stub stands under `if TYPE_CHECKING:`
                yield name
    yield from _assigned(program, [one for one in methods_of(cls) if "init" in one.name])


def _assigned(program: Program, methods: list[Scope]) -> Iterator[str]:
    for method in methods:
        yield from (use.name for use in self_uses(program, method) if use.stored is not None)
