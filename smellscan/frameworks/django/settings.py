"""The project's settings, taken together: whichever module is in force, a value is among them."""

from collections.abc import Iterator
from posixpath import basename, dirname

from msgspec import Struct

from smellscan.dataflow.evaluate import ANY_VALUE, WILDCARD, Patterns, constants, texts
from smellscan.dataflow.trace.model import Move, written
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.local import writes_in
from smellscan.dataflow.writes.parts import Path, Place
from smellscan.facts import values as v
from smellscan.frameworks.arguments import calls_spelled
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.calls.graphs import possible_importers
from smellscan.program.names.imports import files_of
from smellscan.program.names.resolution import Binding, own_symbols
from smellscan.program.names.stars import star_imports
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

# A module is one of settings if it binds one of these, and it is found by the end of their values.
_MARKS = {
    "INSTALLED_APPS": ("auth", "contenttypes", "staticfiles"),
    "ROOT_URLCONF": ("urls",),
    "DATABASES": ("ENGINE",),
    "TEMPLATES": ("BACKEND",),
    "MIDDLEWARE": ("CommonMiddleware",),
}


class Setting(Struct, frozen=True):
    """The expressions that a setting, or a part of one, may be."""

    places: tuple[Place, ...] = ()
    is_open: bool = False  # it may also be something that cannot be read


@query(on_cycle=())
def settings_scopes(program: Program) -> tuple[Scope, ...]:
    """The modules and classes that hold settings, with the modules that `import *` from them."""
    project = program.project
    found = {
        scope: None
        for name, ends in _MARKS.items()
        for end in ends
        for scope in project.scopes_with("text:" + end)
        if scope.kind in ("module", "class") and name in scope.body.bindings
    }
    pending = [scope for scope in found if scope.kind == "module"]
    for top in pending:
        users = map(project.module, possible_importers(program, top.module.name))
        importers = (user.scope for user in users if user)
        for other in (
            *_starred(program, top),
            *(s for s in importers if top in _starred(program, s)),
        ):
            if other not in found:
                found[other] = None
                pending.append(other)
    return tuple(found)


@query(on_cycle=())
def settings_homes(program: Program) -> tuple[Module, ...]:
    """The modules that hold settings, or that give them to `settings.configure`."""
    calls = calls_spelled(program, "configure")
    scopes = (
        scope for scope, call in calls if call.keywords and _is_of_django(program, scope, call)
    )
    return tuple(dict.fromkeys(scope.module for scope in (*settings_scopes(program), *scopes)))


@query(on_cycle=Setting(is_open=True))
def setting(program: Program, name: str, path: Path = ()) -> Setting:
    """All that the project gives to a setting. Empty and closed where it keeps the default."""
    flows, places, is_open = Flows(program), [], not settings_homes(program)
    for move in _assignments(program, name, path):
        found = origins(flows, move.scope, move.id, move.path)
        places += [(source.scope, source.id) for source in found.sources if not source.path]
        is_open |= not found.is_complete or any(source.path for source in found.sources)
    # These hold for one test. What cannot be read of them leaves the project's own as they are.
    for move in _keywords(program, "override_settings", name, path):
        sources = origins(flows, move.scope, move.id, move.path).sources
        given = ((source.scope, source.id) for source in sources if not source.path)
        places += [place for place in given if constants(program, *place) != ANY_VALUE]
    return Setting(tuple(dict.fromkeys(places)), is_open)


def setting_texts(program: Program, name: str, path: Path = ()) -> Patterns:
    """The strings that `setting` may be, with a `WILDCARD` if it is open."""
    found = setting(program, name, path)
    known = (text for place in found.places for text in texts(program, *place))
    return frozenset((*known, *[WILDCARD] * found.is_open))


def setting_strings(program: Program, name: str, path: Path = ()) -> list[tuple[str, Module]]:
    """The known ones of `setting_texts`, sorted, each with the module that holds it."""
    places = setting(program, name, path).places
    found = {(text, place[0].module) for place in places for text in texts(program, *place)}
    return sorted(found, key=lambda pair: (pair[0], pair[1].path))


def site_of(program: Program, path: str) -> str:
    """Which of several Django projects side by side holds a file: its folder, or else ""."""
    return next((folder for folder in _sites(program) if is_inside(path, folder)), "")


@query(on_cycle=())
def _sites(program: Program) -> tuple[str, ...]:
    folders = {dirname(path) for path in program.project.files() if basename(path) == "manage.py"}
    outermost = [
        folder
        for folder in sorted(folders)
        if not any(is_inside(folder, other) for other in folders - {folder})
        if any(is_inside(home.path, folder) for home in settings_homes(program))
    ]
    return tuple(outermost) if len(outermost) > 1 else ()


def _starred(program: Program, scope: Scope) -> list[Scope]:
    sources = (source for _, source in star_imports(program, scope) if source and source.in_project)
    return [module.scope for source in sources for module in files_of(program, source)]


def _assignments(program: Program, name: str, path: Path) -> Iterator[Move]:
    for scope in settings_scopes(program):
        for symbol in own_symbols(program, scope, name):
            if type(symbol) is Binding:
                yield Move(symbol.scope, symbol.id, path)
        for write in writes_in(program, scope).get(name, ()) if path else ():
            yield from written(program, write, path)
    yield from _keywords(program, "configure", name, path)


def _keywords(program: Program, setter: str, name: str, path: Path) -> Iterator[Move]:
    for scope, call in calls_spelled(program, setter):
        for _, keyword in scope.each(call.keywords, v.Keyword):
            if keyword.name == name and _is_of_django(program, scope, call):
                yield Move(scope, keyword.value, path)


def _is_of_django(program: Program, scope: Scope, call: v.Call) -> bool:
    return any(name.startswith("django.") for name in dotted_names(program, scope, call.func))
