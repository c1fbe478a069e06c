"""The template engines that a project sets up, and the folders that each searches."""

from collections.abc import Iterable, Iterator
from posixpath import basename, join

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.location import Location
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import ITERATED, Path, Place, item
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.apps import installed_apps
from smellscan.frameworks.django.settings import setting, setting_texts
from smellscan.frameworks.templates.folders import (
    Folders,
    all_folders,
    folders_at,
    homes,
    package_folders,
)
from smellscan.frameworks.templates.model import DJANGO, JINJA
from smellscan.program.calls.callgraph import class_names, dotted_names
from smellscan.program.names.imports import find_library
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

FLASK, STARLETTE, PLAIN = "flask", "starlette", "jinja2"
_OWN_BACKEND = "django.template.backends.django.DjangoTemplates"
_APPLICATIONS = ("flask.Flask", "quart.Quart")
_WRAPPERS = ("apiflask", "connexion", "dash", "eve", "flask_openapi3")  # which make their own
_BLUEPRINTS = ("flask.Blueprint", "quart.Blueprint")
_STARLETTE = ("starlette.Jinja2Templates", "fastapi.templating.Jinja2Templates")
_ENVIRONMENTS = ("jinja2.Environment", "jinja2.SandboxedEnvironment")
_LOADER_CHANGES = (
    *("store:jinja_loader", "use:jinja_loader", "def:jinja_loader", "store:template_folder"),
    *("def:create_global_jinja_loader", "def:create_jinja_environment", "use:searchpath"),
    *("store:searchpath", "def:join_path"),
)
_DELIMITERS = ("block_start_string", "variable_start_string", "line_statement_prefix")


class Engine(Struct, frozen=True, cache_hash=True):
    """Where names are looked up. All of a project's Django or Flask applications count as one."""

    framework: str
    origin: Location
    folders: tuple[str, ...]  # relative to the root, or absolute in a library
    is_open: bool  # it also searches where we cannot follow
    language: str = JINJA  # empty if its templates cannot be read
    lacks_only_apps: bool = False  # it is open for no other cause than an unseen application

    @property
    def is_web(self) -> bool:
        """Whether it serves an application, whose routes its templates can name."""
        return self.framework != PLAIN


@query(on_cycle=())
def engines(program: Program) -> tuple[Engine, ...]:
    """Those that shipped code sets up."""
    found = (django_engine(program), flask_engine(program), *_objects(program).values())
    return tuple(dict.fromkeys(filter(None, found)))


def engines_holding(program: Program, path: str) -> Iterator[tuple[Engine, str]]:
    """The engines that can load a file, each with a name that it has there."""
    for engine in engines(program) if "{{" not in path else ():  # not a project's skeleton
        is_near = any(is_inside(path, folder) for folder in engine.folders)
        for folder in (engine if is_near else with_blueprints(program, engine)).folders:
            if is_inside(path, folder):
                yield engine, path[len(folder) :].lstrip("/")


def engine_behind(program: Program, scope: Scope, value_id: Id) -> Engine | None:
    """The engine that an `Environment` or a `Jinja2Templates` is, if it is seen to be made."""
    made = _objects(program)
    found = origins(Flows(program), scope, value_id, into_callers=True) if made else None
    sources = [
        made.get((source.scope, source.id))
        for source in (found.sources if found else ())
        if not source.scope.get(source.id, v.Const) and not source.scope.get(source.id, v.Param)
    ]
    known = [engine for engine in sources if engine]
    return merged(known) if len(known) == len(sources) else None


def merged(several: Iterable[Engine]) -> Engine | None:
    """An engine that finds what any of some does."""
    found = list(several)
    if len(found) < 2:
        return found[0] if found else None
    folders = tuple(dict.fromkeys(folder for engine in found for folder in engine.folders))
    language = JINJA if all(engine.language for engine in found) else ""
    is_open = any(engine.is_open for engine in found)
    return Engine(found[0].framework, found[0].origin, folders, is_open, language)


def backend_option(*keys: str) -> Path:
    """A part of each entry of Django's `TEMPLATES`."""
    return (ITERATED, *map(item, keys))


@query(on_cycle=None)
def django_engine(program: Program) -> Engine | None:
    """That of the settings. An application that is to be installed elsewhere has none."""
    if not all(map(program.project.paths_with, ("text:BACKEND", "import:django"))):
        return None
    backends = _shipped(setting(program, "TEMPLATES", backend_option("BACKEND")).places)
    if not backends:
        return None
    listed = setting(program, "TEMPLATES", (*backend_option("DIRS"), ITERATED))
    folders: Folders = [None] * listed.is_open
    for place in _shipped(listed.places):
        folders += folders_at(program, *place)
    apps, forms = installed_apps(program), find_library(program, "django.forms")
    packages = filter(None, (*(app.package for app in apps.known), forms))
    folders += (join(home, "templates") for each in packages for home in homes(program, each))
    folders += [None] * (_are_samples(backends) or not all(map(_is_stock, _loaders(program))))
    lacks_only_apps = apps.is_open and None not in folders
    folders += [None] * apps.is_open
    scope, backend = backends[0]
    kinds = setting_texts(program, "TEMPLATES", backend_option("BACKEND"))
    if kinds == {_OWN_BACKEND}:
        engine = _engine(program, DJANGO, scope.head(backend), folders, DJANGO)
        return replace(engine, lacks_only_apps=lacks_only_apps)
    is_own = kinds == {_OWN_BACKEND, WILDCARD} and not program.project.paths_with("import:jinja2")
    return _engine(program, DJANGO, scope.head(backend), [*folders, None], DJANGO * is_own)


@query(on_cycle=None)
def flask_engine(program: Program) -> Engine | None:
    """The folders of every application. See `with_blueprints`."""
    applications = list(_made(program, _APPLICATIONS))
    if not applications:
        return None
    has_others = any(program.project.paths_with("module:" + name) for name in _WRAPPERS)
    folders: Folders = [None] * (
        has_others or _are_samples(applications) or _has_own_loader(program)
    )
    for scope, call_id in applications:
        own = _flask_folders(program, scope, call_id, 0, "templates")
        folders += own
        if None in own:  # a configured folder may be named for its application: `admin_templates`
            near = _folders_near(program, scope.module.path)
            folders += (each for each in near if each.endswith("templates"))
    scope, call_id = min(applications, key=lambda place: place[0].module.role is not Role.SHIPPED)
    return _engine(program, FLASK, scope.head(call_id), folders, _jinja_dialect(program))


@query(on_cycle=Engine(FLASK, Location("", 1, 1, 1, 1), (), True))
def with_blueprints(program: Program, engine: Engine) -> Engine:
    """An engine with the folders that Flask searches last.

    They are kept apart because most views are in a file that makes a blueprint: what asks for
    them is redone whenever one of those is edited.
    """
    if engine.framework != FLASK:
        return engine
    folders: Folders = [*engine.folders, *[None] * engine.is_open]
    for scope, call_id in _made(program, _BLUEPRINTS):
        folders += _flask_folders(program, scope, call_id, 1, "")
    return _engine(program, FLASK, engine.origin, folders, engine.language)


@query(on_cycle={})
def _objects(program: Program) -> dict[Place, Engine]:
    """Each call that makes an engine of its own."""
    found = {}
    for framework, classes in ((PLAIN, _ENVIRONMENTS), (STARLETTE, _STARLETTE)):
        for scope, call_id in _made(program, classes):
            call = scope.values[call_id]
            assert type(call) is v.Call
            folders = _search_path(program, scope, call, framework)
            folders += [None] * (_has_own_loader(program) or _is_subclass(scope, call_id, classes))
            keywords = {keyword.name for _, keyword in scope.each(call.keywords, v.Keyword)}
            language = _jinja_dialect(program) if keywords.isdisjoint(("", *_DELIMITERS)) else ""
            engine = _engine(program, framework, scope.head(call_id), folders, language)
            found[scope, call_id] = engine
    return found


def _engine(
    program: Program, framework: str, origin: Location, folders: Folders, language: str
) -> Engine:
    known = [folder for folder in folders if folder is not None]
    if None in folders and framework != PLAIN:  # a theme's folders are named as the usual one is
        known += (at for at in _folders_near(program, origin.path) if basename(at) == "templates")
    return Engine(framework, origin, tuple(dict.fromkeys(known)), None in folders, language)


def _folders_near(program: Program, path: str) -> list[str]:
    top = path.partition("/")[0] if "/" in path else ""
    return sorted(each for each in all_folders(program) if is_inside(each, top))


def _made(program: Program, classes: tuple[str, ...]) -> Iterator[Place]:
    """The calls, outside tests, of some classes and of the project's own subclasses of them."""
    project = program.project
    if not any(project.paths_with("import:" + name.partition(".")[0]) for name in classes):
        return
    names = [name.rpartition(".")[2] for name in classes]
    names += [cls.name for name in names for cls in project.scopes_with("base:" + name)]
    for spelling in dict.fromkeys(each for name in names for each in spellings(program, name)):
        for scope in project.scopes_with("call:" + spelling):
            for call_id, call in scope.calls_named(spelling) if not scope.module.is_test else ():
                made = dotted_names(program, scope, call_id) | class_names(
                    program, scope, call.func
                )
                if not made.isdisjoint(classes):
                    yield scope, call_id


def _is_subclass(scope: Scope, call_id: Id, classes: tuple[str, ...]) -> bool:
    return not any(name.endswith("." + scope.last_name(call_id)) for name in classes)


def _flask_folders(program: Program, scope: Scope, call_id: Id, at: int, default: str) -> Folders:
    call = scope.values[call_id]
    assert type(call) is v.Call
    given = scope.argument(call, 4 if at else 6, "template_folder")
    is_hidden = any(not keyword.name for _, keyword in scope.each(call.keywords, v.Keyword))
    if is_hidden or _is_subclass(scope, call_id, _APPLICATIONS + _BLUEPRINTS):
        return [None]
    if given == NONE and not default:
        return []
    root = scope.argument(call, None, "root_path")
    name = scope.argument(call, at, "import_name")
    starts = (
        package_folders(program, scope, name) if root == NONE else folders_at(program, scope, root)
    )
    if given == NONE:
        return [None if start is None else join(start, default) for start in starts]
    return [each for start in starts for each in folders_at(program, scope, given, start or "")]


def _search_path(program: Program, scope: Scope, call: v.Call, framework: str) -> Folders:
    if (loader := scope.argument(call, None, "loader")) != NONE:
        return _loader_folders(program, scope, loader)
    if framework == STARLETTE and (folder := scope.argument(call, 0, "directory")) != NONE:
        return folders_at(program, scope, folder)
    folders: Folders = []
    for inner, made in _calls_behind(program, scope, scope.argument(call, None, "env")):
        folders += _search_path(program, inner, made, PLAIN) if made else [None]
    return folders


@query(on_cycle=[None])
def _loader_folders(program: Program, outer: Scope, value_id: Id, path: Path = ()) -> Folders:
    folders: Folders = []
    for scope, call in _calls_behind(program, outer, value_id, path):
        names = dotted_names(program, scope, call.func) if call else frozenset()
        if call and "jinja2.FileSystemLoader" in names:
            folders += folders_at(program, scope, scope.argument(call, 0, "searchpath"))
        elif call and "jinja2.ChoiceLoader" in names:
            folders += _loader_folders(
                program, scope, scope.argument(call, 0, "loaders"), (ITERATED,)
            )
        elif call and "jinja2.PackageLoader" in names:
            inner = scope.argument(call, 1, "package_path")
            for home in package_folders(program, scope, scope.argument(call, 0, "package_name")):
                if home is None or inner == NONE:
                    folders.append(None if home is None else join(home, "templates"))
                else:
                    folders += folders_at(program, scope, inner, home)
        else:
            folders.append(None)
    return folders


def _calls_behind(
    program: Program, scope: Scope, value_id: Id, path: Path = ()
) -> Iterator[tuple[Scope, v.Call | None]]:
    found = origins(Flows(program), scope, value_id, path) if value_id != NONE else None
    if not (found and found.is_complete):
        yield scope, None
    for source in found.sources if found else ():
        yield source.scope, None if source.path else source.scope.get(source.id, v.Call)


@query(on_cycle=True)
def _has_own_loader(program: Program) -> bool:
    """Whether shipped code changes where an existing Jinja environment searches."""
    scopes_with = program.project.scopes_with
    if any(not scope.module.is_test for key in _LOADER_CHANGES for scope in scopes_with(key)):
        return True
    return any(
        value.name == "loader" and not scope.method_of_self(value.base)
        for key in ("store:loader", "use:loaders")
        for scope in scopes_with(key)
        if not scope.module.is_test
        for _, value in scope.each(range(len(scope.values)), v.Attr)
    )


def _jinja_dialect(program: Program) -> str:
    keys = (kind + name for name in _DELIMITERS for kind in ("store:", "text:"))
    options = [*program.project.scopes_with("use:jinja_options")]
    is_changed = any(map(program.project.paths_with, keys)) or any(
        keyword.name in _DELIMITERS
        for scope in options
        for _, keyword in scope.each(range(len(scope.values)), v.Keyword)
    )
    return "" if is_changed else JINJA


def _are_samples(places: list[Place]) -> bool:
    """Whether an engine is only set up to show or to try code that runs under another."""
    return all(scope.module.role is not Role.SHIPPED for scope, _ in places)


def _shipped(places: Iterable[Place]) -> list[Place]:
    return [place for place in places if not place[0].module.is_test]


def _loaders(program: Program) -> Iterator[object]:
    """The names of Django's loaders, and of those that each of them is given to wrap."""
    found = setting(program, "TEMPLATES", (*backend_option("OPTIONS", "loaders"), ITERATED))
    pending, flows = _shipped(found.places), Flows(program)
    if found.is_open:
        yield None
    for scope, value_id in pending:
        if scope.get(value_id, v.Display):
            inner = origins(flows, scope, value_id, (ITERATED,)).sources
            pending += {(each.scope, each.id): None for each in inner}.keys() - set(pending)
        else:
            yield scope.literal(value_id)


def _is_stock(loader: object) -> bool:
    kinds = ("filesystem", "app_directories", "cached")
    return loader in [f"django.template.loaders.{kind}.Loader" for kind in kinds]
