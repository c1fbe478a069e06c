"""Looks a template's name up, and says what stands in the way of proving it absent."""

from collections.abc import Iterator
from pathlib import Path
from posixpath import basename, dirname, join, normpath, splitext

from smellscan.core.ignoring import matching_ignore_files
from smellscan.core.patterns import regex
from smellscan.core.snapshot import UNLISTED
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.frameworks.django.apps import installed_apps
from smellscan.frameworks.templates.engines import FLASK, Engine, engines_holding, with_blueprints
from smellscan.frameworks.templates.folders import all_folders, homes
from smellscan.frameworks.templates.model import DJANGO, Unsure
from smellscan.frameworks.templates.renders import all_renders, names_of
from smellscan.program.names.imports import find_library
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.tracking import query

_BUILD_FOLDERS = frozenset({"build", "_build", "dist", "node_modules"})  # which are not listed
_HOSTS = ("flask", "quart", "starlette", "fastapi", "jinja")
_FOUND_SHARE, _FOUND_AT_LEAST = 0.7, 5
_SHARED_FOLDERS = ("admin", "registration")  # which many packages add to
_PAGE_SOURCES = (".html", ".ejs", ".pug", ".hbs", ".haml", ".njk", ".mjml", ".md", ".rst", ".in")
_WORD = regex(r"[a-z]{3,}")


def find(program: Program, engine: Engine, name: str, extender: str = "") -> str | None:
    """The file that a name loads. A template that extends its own name gets the next of it."""
    name = _normal(engine, name)
    for folder in engine.folders:
        path = join(folder, name)
        if path != extender and _exists(program, path):
            return path
    whole = with_blueprints(program, engine)
    return find(program, whole, name, extender) if whole.folders != engine.folders else None


def find_in_library(program: Program, engine: Engine, name: str) -> bool:
    """Whether an installed application or extension has a template of some name."""
    folders = [folder for folder in engine.folders if folder.startswith("/")]
    if engine.framework == FLASK:
        found = (find_library(program, package) for package in _packages(program))
        folders += (join(home, "templates") for it in found if it for home in homes(program, it))
    return any(_exists(program, join(folder, _normal(engine, name))) for folder in folders)


def doubt(program: Program, engine: Engine, name: str, *, in_template: bool) -> Unsure | None:
    """Why a name that no folder holds may load all the same."""
    name = _normal(engine, name)
    overrides = _override_folders(program, engine)
    own = [at for at in engine.folders if not at.startswith("/") and at not in overrides]
    if _may_be_built(program, [join(folder, name) for folder in own]):
        return Unsure.BUILT
    if overrides and (_has_source(program, name) or not _serves_own_files(program, engine)):
        return Unsure.BUILT
    if engine.framework == DJANGO and _is_of_unused_app(program, engine, name):
        return Unsure.OPEN_SEARCH
    if engine.is_open and not splitext(name)[1] and not engine.lacks_only_apps:
        return Unsure.OPEN_SEARCH  # a key of a loader that reads no files
    absent = _absent_packages(program, engine, in_template)
    if absent and _may_be_of_package(program, engine, name, absent):
        return Unsure.OPEN_SEARCH
    if engine.lacks_only_apps:
        paths = _by_base_name(program).get(basename(name), ())
        if any(f"/{path}".endswith(f"/templates/{name}") for path in paths):
            return Unsure.OPEN_SEARCH
    elif not _is_seen(program, engine) and is_anywhere(program, name):
        return Unsure.OPEN_SEARCH
    is_unknown = (engine.is_open or absent) and not _serves_own_files(program, engine)
    return Unsure.OPEN_SEARCH if is_unknown else None


def is_proven(program: Program, engine: Engine, *, in_template: bool) -> bool:
    """Whether nothing that is unseen could supply a name."""
    return _is_seen(program, engine) and not (
        _absent_packages(program, engine, in_template) or _override_folders(program, engine)
    )


def _is_seen(program: Program, engine: Engine) -> bool:
    """Whether an engine's folders are known. If it has none, a build may copy them in."""
    folders = all_folders(program)
    return not engine.is_open and any(at in folders or at.startswith("/") for at in engine.folders)


def is_anywhere(program: Program, name: str) -> bool:
    """Whether some file of the project could be it, also if its first part only picks a loader."""
    prefix, _, rest = name.replace(":", "/", 1).partition("/")
    paths = _by_base_name(program).get(basename(rest or name), ())
    is_folder = any(basename(folder) == prefix for folder in all_folders(program))
    return any(
        f"/{path}".endswith(f"/{rest or name}")
        and not (rest and is_folder and prefix not in path.split("/"))
        for path in paths
    )


def own_names(program: Program, engine: Engine) -> Iterator[str]:
    """The names of the project's templates."""
    for folder in engine.folders:
        paths = (path for path in program.project.files() if is_inside(path, folder))
        yield from (path[len(folder) :].lstrip("/") for path in paths)


@query(on_cycle={})
def extensions(program: Program) -> dict[str, object]:
    """The extensions of Jinja and its frameworks that are used; None for one not installed."""
    names = (name for name in _packages(program) if any(host in name for host in _HOSTS))
    own = program.project.layout.anywhere
    return {
        name: find_library(program, name)
        for name in names
        if name not in (*_HOSTS, "jinja2") and not own(name)
    }


@query(on_cycle=())
def _packages(program: Program) -> tuple[str, ...]:
    """Those that are imported, and the extensions that they may bring."""
    imported = {name.partition(".")[0] for name in program.project.imported_modules()}
    installed = (name for name in program.libraries.installed_names() if name.startswith("flask_"))
    return tuple(sorted(imported.union(installed)))


def _normal(engine: Engine, name: str) -> str:
    return normpath(name.partition("#")[0] if engine.framework == DJANGO else name).lstrip("/")


def _exists(program: Program, path: str) -> bool:
    if path.startswith("/"):
        return basename(path) in program.libraries.data_folder(Path(dirname(path)))
    return path in _by_base_name(program).get(basename(path), ())


@query(on_cycle={})
def _by_base_name(program: Program) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in program.project.files():
        found.setdefault(basename(path), []).append(path)
    return found


def _may_be_built(program: Program, paths: list[str]) -> bool:
    """Whether one of the places where it would be is not listed, or is ignored by git."""
    unlisted = [dirname(path) for path in _by_base_name(program).get(UNLISTED, ())]
    for path in paths:
        is_hidden = dirname(path) not in all_folders(program) or path.endswith(".pdf")
        if is_hidden and (_BUILD_FOLDERS.intersection(path.split("/")) or path.endswith(".pdf")):
            return True
        if any(is_inside(path, folder) for folder in unlisted):
            return True
    return bool(_ignored(program, paths))


def _ignored(program: Program, paths: list[str]) -> list[str]:
    lists = _by_base_name(program).get(".gitignore", ())
    return matching_ignore_files(paths, {at: program.project.read(at) or b"" for at in lists})


@query(on_cycle=())
def _override_folders(program: Program, engine: Engine) -> tuple[str, ...]:
    """Those that git ignores whole, and that are searched before a tracked one of their name."""
    own = [folder for folder in engine.folders if not folder.startswith("/")]
    ignored = {dirname(path) for path in _ignored(program, [join(at, "any") for at in own])}
    tracked = all_folders(program) - ignored
    return tuple(
        folder
        for index, folder in enumerate(own)
        if folder in ignored and _BUILD_FOLDERS.isdisjoint(folder.split("/"))
        if any(at in tracked and basename(at) == basename(folder) for at in own[index + 1 :])
    )


def _has_source(program: Program, name: str) -> bool:
    """Whether a build could make a template from some page that no engine loads."""
    stem, named = splitext(basename(name))[0], _by_base_name(program)
    sources = (start + suffix for start in (stem, basename(name)) for suffix in _PAGE_SOURCES)
    return any(
        source != basename(name) or not any(engines_holding(program, path))
        for source in sources
        for path in named.get(source, ())
    )


def _is_of_unused_app(program: Program, engine: Engine, name: str) -> bool:
    """Whether a package that these settings leave out has it. Other settings may install that."""
    paths = _by_base_name(program).get(basename(name), ())
    homes = (path.removesuffix(f"/templates/{name}") for path in paths)
    is_package = program.project.layout.is_package
    return any(is_package(at) and f"{at}/templates" not in engine.folders for at in homes)


def _absent_packages(program: Program, engine: Engine, in_template: bool) -> tuple[str, ...]:
    """The applications or extensions that may bring templates, and cannot be looked into."""
    if engine.framework == FLASK and in_template:
        return tuple(name for name, found in extensions(program).items() if found is None)
    return installed_apps(program).absent if engine.framework == DJANGO else ()


def _may_be_of_package(
    program: Program, engine: Engine, name: str, packages: tuple[str, ...]
) -> bool:
    """A package keeps its templates in a folder of its name, which a project may override."""
    top, slash, _ = name.partition("/")
    apps = installed_apps(program).known if engine.framework == DJANGO else ()
    if slash and any(app.label == top and app.package.in_project for app in apps):
        return False
    words = set(_WORD.findall(" ".join(packages).lower())) - {"django", "contrib", *_HOSTS}
    if not slash:
        return "theme" in words or not words.isdisjoint(_WORD.findall(splitext(name)[0]))
    is_own = any(join(folder, top) in all_folders(program) for folder in engine.folders)
    is_named = any(word in top or top in word for word in words)
    return is_named or not is_own or top in _SHARED_FOLDERS or WILDCARD in "".join(packages)


@query(on_cycle=False)
def _serves_own_files(program: Program, engine: Engine) -> bool:
    """Whether a search that we cannot follow to its end is seen to serve the project's files."""
    names = {
        pattern
        for render in all_renders(program)
        if render.engine.origin == engine.origin
        for name in names_of(program, render)[0]
        for pattern in name.patterns
        if WILDCARD not in pattern
    }
    found = sum(is_anywhere(program, name) for name in names)
    return engine.is_web and found >= max(_FOUND_AT_LEAST, _FOUND_SHARE * len(names))
