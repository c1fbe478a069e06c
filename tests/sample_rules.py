"""One small rule of each kind, so that tests of the engine do not rest on any real rule."""

import ast
import re

from smellscan.core.finding import Level
from smellscan.core.location import Location
from smellscan.core.repair import Repair, Replace
from smellscan.facts import values as v
from smellscan.facts.source import source_lines
from smellscan.rules.base import ChangeRule, FileRule, ProgramRule, RuleOptions


class Sample:
    family = "sample"
    level = Level.WARNING


class PrintOptions(RuleOptions, frozen=True):
    function: str = "print"


class Print(Sample, FileRule):
    name = "sample-print"
    nodes = (ast.Call,)
    options_type = PrintOptions

    def visit(self, node, file):
        if getattr(node.func, "id", "") == self.options.function:
            yield self.finding("This prints", file.location(node))


class Import(Sample, ProgramRule):
    """`from m import x`, where the project's `m.py` binds no `x`."""

    name = "sample-import"

    def check(self, module, program):
        scope = module.scope
        for _, imported in scope.each(scope.body.imports, v.Imported):
            source = program.project.module(imported.module + ".py")
            if source and imported.name and imported.name not in source.scope.body.bindings:
                yield self.finding(f"`{imported.name}` is missing", scope.head(imported))


class Include(Sample, ProgramRule):
    """`{% include "x" %}` or `\\i x`, where there is no `templates/x.html`.

    Templates are in a folder named `templates`, or in one whose name `views.py` binds.
    """

    name = "sample-include"
    suffixes = (".html", ".txt", ".sql")

    def check_file(self, path, program):
        project, views = program.project, program.project.module("views.py")
        folders = {"templates", *(views.scope.body.bindings if views else ())}
        if not path.endswith(".sql") and folders.isdisjoint(path.split("/")):
            return
        for number, line in enumerate(source_lines(project.read(path) or b""), 1):
            for match in re.finditer(r'(?:include "|\\i )(\w+)', line):
                if project.read(f"templates/{match[1]}.html") is None:
                    at = Location(path, number, match.start(1) + 1, number, match.end(1) + 1)
                    is_near = project.read(f"templates/{match[1][:-1]}.html") is not None
                    repair = Repair("mend", (Replace(at, match[1][:-1]),)) if is_near else None
                    yield self.finding(f"`{match[1]}` is missing", at, repair=repair)


class Crash(Sample, ProgramRule):
    name = "sample-crash"
    preview = True

    def check(self, module, program):
        if module.scopes_with("call:crash"):
            raise KeyError("crash")
        return ()


class Edited(Sample, ProgramRule, ChangeRule):
    """A note on each `legacy.py`, which becomes an error when the file is edited."""

    name = "sample-edited"

    def check(self, module, program):
        if module.path == "legacy.py":
            yield self.finding("Legacy", module.scope.name_location, level=Level.NOTE)

    def compare(self, change):
        module = change.after.project.module("legacy.py")
        if module and "legacy.py" in change.paths:
            message = f"Edited: {' '.join(change.paths)}"
            yield self.finding(message, module.scope.name_location, level=Level.ERROR)
