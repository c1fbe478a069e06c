"""Django's migrations: the graph of each application, and what their operations do to tables."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from posixpath import basename, dirname

from msgspec import Struct
from msgspec.structs import replace

from smellscan.dataflow.evaluate import constant
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.arguments import assigned
from smellscan.frameworks.django.apps import app_of, installed_apps
from smellscan.frameworks.django.operations import Replay, listed
from smellscan.frameworks.django.settings import setting, site_of
from smellscan.frameworks.migrations import History, Link, Migration, Migrator, in_order
from smellscan.frameworks.schema import Table
from smellscan.frameworks.sql.catalog import Change
from smellscan.program.names.imports import entries, files_of, submodule
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_LINKS = ("dependencies", "replaces", "run_before")


class _File(Struct, frozen=True):
    """A migration as it is written. Its links are spelled "label.name"."""

    cls: Scope
    dependencies: tuple[Link, ...]
    replaces: tuple[Link, ...]
    run_before: tuple[Link, ...]
    is_read: bool

    @property
    def stem(self) -> str:
        return basename(self.cls.module.path).removesuffix(".py")


class _Folder(Struct, frozen=True):
    label: str
    files: tuple[_File, ...]
    is_read: bool


class DjangoMigrations(Migrator):
    """Squashed migrations stand for those that they replace, as on an empty database."""

    def histories(self, program: Program) -> Sequence[History]:
        return _histories(program)

    def changes(self, program: Program) -> Iterable[Iterable[Change]]:
        steps = [step for history in _histories(program) for step in in_order(history.migrations)]
        sites = [site_of(program, step.location.path) for step in steps]
        for site in dict.fromkeys(sites):  # each has a database, and labels, of its own
            replay = Replay(program)
            yield [
                change
                for step, own in zip(steps, sites, strict=True)
                if own == site
                for change in replay.migrate(step.name.partition(".")[0], step.scope)
            ]

    def is_in_charge(self, program: Program, table: Table) -> bool | None:
        module = table.model.module if table.model else program.project.module(table.location.path)
        app = app_of(program, module) if module else None
        if module is None or app is None:
            return None
        stem = module.name.rpartition(".")[2]
        if stem != "models" and not program.project.paths_with("import:" + stem):
            return False  # Django never sees a model that nothing imports
        folders = _folders(program)
        return any(f"{home}/migrations".lstrip("/") in folders for home in app.package.folders)


@query(on_cycle={})
def _folders(program: Program) -> dict[str, _Folder]:
    project = program.project
    homes = {dirname(path) for path in project.paths_with("def:Migration")}
    homes = {home for home in homes if basename(home) == "migrations"}  # not an archive
    groups: dict[str, list[Module]] = {}
    for path in project.files() if homes else ():
        is_loaded = path.endswith(".py") and basename(path)[0] not in "_~"
        if is_loaded and dirname(path) in homes and (module := project.module(path)):
            groups.setdefault(dirname(path), []).append(module)
    found = {}
    for home, modules in groups.items():
        files = [_file(program, module) for module in modules]
        known = tuple(filter(None, files))
        is_django = any("import:django" in module.facts.index for module in modules)
        if known and is_django and not modules[0].is_test:
            is_read = None not in files and all(file.is_read for file in known)
            found[home] = _Folder(_label(program, home, known), known, is_read)
    return found


def _label(program: Program, home: str, files: Sequence[_File]) -> str:
    """Without settings that install it, an application is what its migrations call it."""
    app = app_of(program, files[0].cls.module)
    if app and dirname(home) in app.package.folders:
        return app.label
    stems = {file.stem for file in files}
    links = [(file.stem, link.name.partition(".")) for file in files for link in file.dependencies]
    votes = Counter(label for own, (label, _, stem) in links if stem in stems - {own})
    plain = basename(dirname(home))
    return plain if plain in votes or not votes else votes.most_common(1)[0][0]


def _file(program: Program, module: Module) -> _File | None:
    cls = next((cls for cls in module.scope.children if cls.name == "Migration"), None)
    if cls is None or cls.kind != "class":
        return None
    found = [_links(program, cls, name) for name in _LINKS]
    dependencies, replaces, run_before = (tuple(filter(None, links)) for links in found)
    bounds = [cls.values[at] for name in _LINKS for at in cls.body.bindings.get(name, ())]
    is_inherited = not bounds and [*map(cls.outer.last_name, cls.header.bases)] != ["Migration"]
    is_conditional = any(bound.context for bound in bounds)
    is_read = not (is_inherited or is_conditional or any(None in links for links in found))
    return _File(cls, dependencies, replaces, run_before, is_read)


def _links(program: Program, cls: Scope, name: str) -> list[Link | None]:
    """None stands for one that is computed."""
    links: list[Link | None] = []
    for item in listed(cls, assigned(cls, name)):
        pair = constant(program, cls, item)
        if isinstance(pair, tuple) and len(pair) == 2:
            links.append(Link(f"{pair[0]}.{pair[1]}", cls.head(item)))
        elif item == NONE or not _is_of_another_app(cls, item):
            links.append(None)
    return links


def _is_of_another_app(cls: Scope, item: Id) -> bool:
    """A swappable model's application is entered at its first migration, which is no head."""
    return cls.get(item, v.Call) is not None and cls.last_name(item) == "swappable_dependency"


@query(on_cycle=())
def _histories(program: Program) -> tuple[History, ...]:
    folders = _folders(program).values()
    return tuple(_history(program, folder, folders) for folder in folders)


def _history(program: Program, folder: _Folder, folders: Iterable[_Folder]) -> History:
    prefix = folder.label + "."
    squashes = {link.name: prefix + file.stem for file in folder.files for link in file.replaces}

    def resolved(name: str) -> str:
        for _ in squashes:
            if name not in squashes:
                break
            name = squashes[name]
        return name

    links: dict[str, list[Link]] = {prefix + file.stem: [] for file in folder.files}
    for file in folder.files:
        own = resolved(prefix + file.stem)
        for link in file.dependencies:
            is_inner = own != prefix + file.stem and resolved(link.name) == own
            if not is_inner and not link.name.endswith(("__first__", "__latest__")):
                links.setdefault(own, []).append(replace(link, name=resolved(link.name)))
        for link in file.run_before:
            links.get(resolved(link.name), []).append(replace(link, name=own))
    migrations = []
    outside: set[str] = set()
    for file in folder.files:
        name, cls = prefix + file.stem, file.cls
        needs = tuple(link for link in links[name] if not link.name.startswith(prefix))
        for link in needs:
            outside.update(_names_in(program, link.name, folders))
        listing = assigned(cls, "dependencies")
        parents = tuple(link for link in links[name] if link not in needs)
        if resolved(name) == name:
            place = cls.head(listing) if listing != NONE else cls.name_location
            migrations.append(
                Migration(
                    name=name,
                    scope=cls,
                    location=cls.name_location,
                    parents_location=parents[0].location if parents else place,
                    parents=parents,
                    needs=needs,
                )
            )
    return History(
        migrations=tuple(migrations),
        merge_command="manage.py makemigrations --merge",
        outside=frozenset(outside),
        is_open=not folder.is_read,
    )


def _names_in(program: Program, wanted: str, folders: Iterable[_Folder]) -> Iterator[str]:
    """The migrations of the application that a link names; the link itself if they are unknown."""
    label, _, stem = wanted.partition(".")
    own = [folder for folder in folders if folder.label == label]
    files = [file for folder in own for file in folder.files]
    if any(file.stem == stem for file in files):
        yield wanted
        return
    app = next((app for app in installed_apps(program).known if app.label == label), None)
    package = submodule(program, app.package, "migrations") if app and not own else None
    if package and not submodule(program, package, stem):
        modules = (submodule(program, package, name) for name in entries(program, package))
        sources = (file for module in modules if module for file in files_of(program, module))
        files = list(filter(None, (_file(program, source) for source in sources)))
    is_known = files and all(folder.is_read for folder in own)
    if not is_known or setting(program, "MIGRATION_MODULES").places:
        yield wanted
    for file in files:
        yield f"{label}.{file.stem}"
        yield from (link.name for link in file.replaces)


MODEL = DjangoMigrations()
