"""One small rule of each kind, so that tests of the engine do not rest on any real rule."""

import ast

from smellscan.core.finding import Level
from smellscan.facts import values as v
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
