"""Modules that many depend on, and that import one which is far more likely to change."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.program.program import Program
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.structure._loading import import_location, load_graph


class Spared(Reason):
    """See the rule's page."""

    GATHERS_IMPORTS = "gathers-imports"
    PRIVATE_MODULE = "private-module"


class UnstableDependencyOptions(RuleOptions, frozen=True):
    """How many must depend on a module, and how much less stable its import must be."""

    min_dependents: Annotated[int, Meta(ge=1)] = 5
    min_gap: Annotated[float, Meta(gt=0, le=1)] = 0.4


class UnstableDependency(ProgramRule):
    """Instability is the share of a module's imports, in and out, that go out."""

    name = "unstable-dependency"
    family = "structure"
    level = Level.NOTE
    preview = True
    options_type = UnstableDependencyOptions
    options: UnstableDependencyOptions

    def check_project(self, program: Program) -> Iterator[Finding | Exemption]:
        """Report each such import."""
        graph = {
            path: targets
            for path, targets in load_graph(program).items()
            if targets and (module := program.project.module(path)) and not module.is_test
        }
        dependents = Counter(target for targets in graph.values() for target in targets)
        instability = {path: len(to) / (len(to) + dependents[path]) for path, to in graph.items()}
        name = program.project.layout.module_name
        edges = [(path, target) for path in graph for target in graph[path]]
        for path, target in edges:
            if (
                dependents[path] >= self.options.min_dependents
                and instability.get(target, 0) - instability[path] >= self.options.min_gap
            ):
                location = import_location(program, path, target)
                if reason := _excuse(program, path, target):
                    yield self.exempt(reason, location)
                    continue
                own, its = f"`{name(path)}`", f"`{name(target)}`"
                imports = counted(len(graph[target]), "module")
                yield self.finding(
                    f"{own}, which {dependents[path]} modules depend on, imports the far less "
                    f"stable {its}",
                    location,
                    evidence=[
                        Evidence(f"{own} has an instability of {instability[path]:.2f}"),
                        Evidence(f"{its} has {instability[target]:.2f}: it imports {imports}"),
                    ],
                    help=f"move what {own} needs to a stable module, or pass it in",
                    subject=name(target),
                )


def _excuse(program: Program, path: str, target: str) -> Spared | None:
    module = program.project.module(path)
    is_face = module is None or module.is_package or not module.scope.body.definitions
    if is_face or target.endswith("__init__.py"):
        return Spared.GATHERS_IMPORTS
    return Spared.PRIVATE_MODULE if "/_" in "/" + target else None
