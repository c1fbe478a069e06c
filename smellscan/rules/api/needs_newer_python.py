"""Code that the oldest Python which its project allows cannot run."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from posixpath import dirname

from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions.atoms import guards_at
from smellscan.dataflow.conditions.environment import asked_about
from smellscan.dataflow.conditions.reachability import is_postponed
from smellscan.environment.pins import oldest_python
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.program.calls.callgraph import shipped_callers
from smellscan.program.dependencies import bounding, is_shipped
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.api._newer_names import VersionsTable, newer_names
from smellscan.rules.api._newer_syntax import Feature, newer_syntax, newer_types
from smellscan.rules.base import ProgramRule

_ERRORS = ("ImportError", "AttributeError", "NameError", "TypeError")
_FIRST_KNOWN = 8  # what came before is not looked for


class Spared(Reason):
    NOT_SHIPPED = "not-shipped"


class NeedsNewerPython(ProgramRule):
    name = "needs-newer-python"
    family = "api"
    level = Level.WARNING
    tables = (VersionsTable,)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        declaration = None if module.is_stub else bounding(program, module)
        oldest = oldest_python(declaration.python) if declaration else None
        if declaration is None or oldest is None:
            return
        is_held = declaration.path == module.path or _is_installed(program, module)
        uses = sorted(_uses(program, module, oldest), key=lambda use: use[1].place.line)
        done: set[str] = set()
        for scope, feature, is_syntax in uses:
            if feature.title in done:
                continue
            reason = _excuse(program, scope, feature, is_syntax) if is_held else Spared.NOT_SHIPPED
            if reason:
                yield self.exempt(reason, scope.head(feature.place))
                continue
            done.add(feature.title)
            fate = "the file does not compile" if is_syntax else "this line fails"
            instead = feature.instead or "test the version first" * (not is_syntax)
            yield self.finding(
                f"{feature.title} needs Python 3.{feature.minor}, but 3.{oldest} is allowed",
                scope.head(feature.place),
                evidence=[
                    Evidence(f"{declaration.path} asks for Python {declaration.python}"),
                    Evidence(f"on Python 3.{oldest}, {fate}"),
                ],
                help=f"{instead or 'do without it'}, or require Python 3.{feature.minor}",
                subject=feature.title,
            )


def _is_installed(program: Program, module: Module) -> bool:
    """A file in a folder of loose scripts, which nothing imports, is no part of a distribution."""
    layout, folders = program.project.layout, PurePosixPath(module.path).parents
    return is_shipped(program, module) and bool(
        layout.is_root(dirname(module.path))
        or any(layout.is_package(str(folder)) for folder in folders)
        or program.project.paths_with("import:" + folders[0].name)
    )


def _uses(program: Program, module: Module, oldest: int) -> Iterator[tuple[Scope, Feature, bool]]:
    for scope in module.scopes:
        for is_syntax, features in (
            (True, newer_syntax(scope, oldest)),
            (False, newer_types(program, scope, oldest)),
            (False, newer_names(program, scope, oldest)),
        ):
            for feature in features:
                place = feature.place
                if feature.minor > max(oldest, _FIRST_KNOWN - 1) and (
                    is_syntax or not (isinstance(place, v.Value) and is_postponed(scope, place))
                ):
                    yield scope, feature, is_syntax


def _excuse(program: Program, scope: Scope, feature: Feature, is_syntax: bool) -> Reason | None:
    if _is_imported_under_guard(program, scope.module):
        return Excuse.OTHER_ENVIRONMENT
    place = feature.place
    if is_syntax or not isinstance(place, v.Value):
        return None
    sites = shipped_callers(program, scope) if scope.kind == "function" else ()
    if _is_guarded(program, scope, place) or (
        sites and all(_is_guarded(program, site.scope, site.call) for site in sites)
    ):
        return Excuse.OTHER_ENVIRONMENT
    return excuse_for(program, scope, place, *_ERRORS)


def _is_guarded(program: Program, scope: Scope, value: v.Value) -> bool:
    """Such a test may well pass in this environment. A broad `try` around an import is one too."""
    is_tried = any(context.kind is Within.TRY for context in scope.contexts(value))
    return (is_tried and type(value) is v.Imported) or any(
        asked_about(program, guard.scope, guard.test) for guard in guards_at(program, scope, value)
    )


def _is_imported_under_guard(program: Program, module: Module) -> bool:
    name = module.name.rpartition(".")[2]
    guarded = (
        _is_guarded(program, scope, imported)
        for scope in program.project.scopes_with("import:" + name)
        if not scope.module.is_test
        for _, imported in scope.each(scope.body.imports, v.Imported)
        if name in (*imported.module.split("."), imported.name)
    )
    return next(guarded, False) and all(guarded)
