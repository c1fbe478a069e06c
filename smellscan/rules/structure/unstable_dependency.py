"""Modules that many depend on, and that import one which is far more likely to change."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.wording import counted
from smellscan.program.program import Program
from smellscan.rules.base import ProgramRule, RuleOptions
from smellscan.rules.structure._loading import import_location, load_graph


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

    def check_project(self, program: Program) -> Iterator[Finding]:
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
                and not _involves_face(program, path, target)
            ):
                own, its = f"`{name(path)}`", f"`{name(target)}`"
                imports = counted(len(graph[target]), "module")
                yield self.finding(
                    f"{own}, which {dependents[path]} modules depend on, imports the far less "
                    f"stable {its}",
                    import_location(program, path, target),
                    evidence=[
                        Evidence(f"{own} has an instability of {instability[path]:.2f}"),
                        Evidence(f"{its} has {instability[target]:.2f}: it imports {imports}"),
                    ],
                    help=f"move what {own} needs to a stable module, or pass it in",
                    subject=name(target),
                )


def _involves_face(program: Program, path: str, target: str) -> bool:
    """Whether either is a package, or the importer only presents what others implement."""
    module = program.project.module(path)
    is_private = "/_" in "/" + target  # which `__init__.py` is too
    return module is None or module.is_package or is_private or not module.scope.body.definitions
