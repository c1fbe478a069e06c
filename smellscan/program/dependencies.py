"""What the project declares, set against what is installed and what it imports."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from posixpath import dirname, join
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from smellscan.core.knowledge import Table
from smellscan.core.patterns import regex
from smellscan.environment.declared import (
    Declaration,
    read_declarations,
    read_python_version,
    read_script_declaration,
    read_tool_names,
)
from smellscan.environment.distributions import normalised
from smellscan.environment.manifests.locks import Lock, is_lock, read_lock
from smellscan.environment.manifests.model import Requirement
from smellscan.environment.model import Need
from smellscan.environment.pins import oldest_python
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.summaries import summary
from smellscan.program.store.tracking import query

_PREFIX = regex(r"^(?:python3?-|pytest-|py-?|django-|flask-|sphinx-|apache-|scikit-)")
_SUFFIX = regex(
    r"(?:-(?:python|py|binary|headless|cpu|gpu|nightly|client|sdk|api|lib|core|base|ng|cu\d+))+$"
)
_SHORTEST_STEM = 4  # a shorter one starts many names by chance
# Each with the modules of the tool that runs it, which need not be in the project's environment.
_BUILD_FILES = {
    "build.py": (),
    "conanfile.py": ("conan", "conans"),
    "dodo.py": ("doit",),
    "fabfile.py": ("fabric", "invoke"),
    "hatch_build.py": ("hatchling",),
    "noxfile.py": ("nox",),
    "pdm_build.py": ("pdm",),
    "setup.py": (),
    "tasks.py": ("invoke",),
    "toxfile.py": ("tox",),
}


class Distributions(Table, frozen=True):
    """See `rules/knowledge/distributions.toml`."""

    table_name: ClassVar[str] = "distributions"

    providers: dict[str, list[str]]
    brings: dict[str, list[str]]
    part_of: dict[str, list[str]]
    alternatives: dict[str, list[str]]


@query(on_cycle=())
def every_declaration(program: Program) -> tuple[Declaration, ...]:
    """Every manifest in the repository."""
    project = program.project
    return tuple(read_declarations(project.files(), project.read, program.libraries.cache_folder))


@query(on_cycle=())
def declarations(program: Program) -> tuple[Declaration, ...]:
    """The same, but that a manifest of another environment asks nothing of this one."""
    serves = program.libraries.environment.serves
    return tuple(
        manifest if serves(manifest.path) else replace(manifest, requirements=(), damage="")
        for manifest in every_declaration(program)
    )


def _served_files(program: Program) -> Iterable[str]:
    return filter(program.libraries.environment.serves, program.project.files())


@query(on_cycle={})
def _locks(program: Program) -> dict[str, Lock]:
    """The lock files, by path: what installing the project would bring in."""
    project, cache_folder = program.project, program.libraries.cache_folder
    paths = filter(is_lock, _served_files(program))
    return {path: read_lock(path, project.read(path) or b"", cache_folder) for path in paths}


def _locked_names(program: Program) -> set[str]:
    return {package.name for lock in _locks(program).values() for package in lock.packages}


class Damage(NamedTuple):
    """A list that cannot be read."""

    path: str
    folder: str  # the code that it is about
    cause: str


@query(on_cycle=())
def damaged_lists(program: Program) -> tuple[Damage, ...]:
    """A lock file counts only while a declared package is absent: it is not read otherwise."""
    locks = _locks(program) if not_installed(program) else {}
    found = {path: Damage(path, dirname(path), lock.damage) for path, lock in locks.items()}
    found |= {
        each.path: Damage(each.path, each.folder, each.damage) for each in declarations(program)
    }
    return tuple(damage for damage in found.values() if damage.cause)


def damage_around(program: Program, path: str) -> list[Damage]:
    """The lists that might declare what a file imports, but cannot be read."""
    found = [damage for damage in damaged_lists(program) if is_inside(path, damage.folder)]
    script = script_declaration(program, path) if path else None
    return (
        [Damage(path, script.folder, script.damage), *found] if script and script.damage else found
    )


@summary
def script_declaration(program: Program, path: str) -> Declaration | None:
    """A Python file's inline metadata."""
    return read_script_declaration(path, program.project.read(path) or b"")


@query(on_cycle=())
def declarations_for(program: Program, path: str) -> tuple[Declaration, ...]:
    """The lists that may serve a file, nearest first: all but those of other nested projects."""
    serves = program.libraries.environment.serves
    every = [one for one in declarations(program) if serves(one.path) or not serves(path)]
    projects = {one.folder for one in every if one.names}
    foreign = [folder for folder in projects if not is_inside(path, folder)]
    own = [one for one in every if not any(is_inside(one.path, folder) for folder in foreign)]
    own.sort(key=lambda one: (not is_inside(path, one.folder), -len(one.folder), not one.names))
    script = script_declaration(program, path)
    return (script, *own) if script else tuple(own)


def bounding(program: Program, module: Module) -> Declaration | None:
    """A folder with a manifest of its own is installed apart from those above it."""
    path = module.path
    around = [each for each in declarations_for(program, path) if is_inside(path, each.folder)]
    if around and around[0].path == path:
        return around[0]
    return next((each for each in around if each.python and each.folder == around[0].folder), None)


def promised_version(program: Program, module: Module) -> tuple[int, int]:
    """The environment's Python, or the oldest that a file's project allows if that is newer."""
    oldest = _oldest_promised(program, module) if module.in_project else None
    return max(program.libraries.environment.version, (3, oldest or 0))


def _oldest_promised(program: Program, module: Module) -> int | None:
    """By its manifest, else by `.python-version`, unless a manifest further up allows less."""
    path, declaration = module.path, bounding(program, module)
    if declaration and (oldest := oldest_python(declaration.python)):
        return oldest
    if not (chosen := _chosen_python(program, dirname(path))):
        return None
    around = (each for each in declarations_for(program, path) if is_inside(path, each.folder))
    return oldest_python("||".join([chosen, *(each.python for each in around if each.python)]))


@query(on_cycle="")
def _chosen_python(program: Program, folder: str) -> str:
    """What the nearest `.python-version` allows, as a specifier."""
    data = program.project.read(join(folder, ".python-version"))
    if data is None:
        return _chosen_python(program, dirname(folder)) if folder else ""
    return read_python_version(data)


def declared_for(program: Program, path: str) -> dict[str, Requirement]:
    """The packages declared for a file, by normalised name."""
    return by_name(one for each in declarations_for(program, path) for one in each.requirements)


def by_name(requirements: Iterable[Requirement]) -> dict[str, Requirement]:
    """Each package's first mention, in a main list if there is one."""
    found: dict[str, Requirement] = {}
    for requirement in requirements:
        known = found.setdefault(requirement.name, requirement)
        if known.kind != "main" and requirement.kind == "main":
            found[requirement.name] = requirement
    return found


def _all_requirements(program: Program) -> list[Requirement]:
    return [one for each in declarations(program) for one in each.requirements]


def is_shipped(program: Program, module: Module) -> bool:
    """Whether users run a module, rather than those who build, test or document the project."""
    if module.is_stub or not program.project.is_reported(module.path):
        return False
    folder, _, file = module.path.rpartition("/")
    if file in _BUILD_FILES and any(one.folder == folder for one in declarations(program)):
        return False
    return module.role in (Role.SHIPPED, Role.MIGRATION, Role.VENDORED)


@query(on_cycle=frozenset())
def own_names(program: Program) -> frozenset[str]:
    """The names under which the repository's own projects are installed."""
    return frozenset(name for one in declarations(program) for name in one.names)


@query(on_cycle=())
def entry_points(program: Program) -> tuple[str, ...]:
    """The scripts and plug-ins that the manifests export, as "module" or "module:attribute"."""
    return tuple(sorted({target for one in declarations(program) for target in one.entry_points}))


@query(on_cycle=frozenset())
def entry_point_modules(program: Program) -> frozenset[str]:
    """The dotted names of the modules that hold entry points."""
    return frozenset(target.partition(":")[0] for target in entry_points(program))


@query(on_cycle=())
def not_installed(program: Program) -> tuple[Requirement, ...]:
    """The declared packages that the environment lacks, sorted by name."""
    installed, own = program.libraries.distributions(), own_names(program)
    declared = sorted(by_name(_all_requirements(program)).items())
    return tuple(one for name, one in declared if name not in installed and name not in own)


@query(on_cycle=False)
def might_provide(program: Program, top_level_name: str, path: str = "") -> bool:
    """Whether installing all that is declared might make a name importable.

    With the importing file's path, its inline metadata counts too, and what tools install for it.
    """
    if any(top_level_name == host for one in declarations(program) for host, _ in one.plugins):
        return True  # it loads the project's plug-in, so it is there whenever that runs
    if damage_around(program, path):
        return True
    script = script_declaration(program, path) if path else None
    inline = script.requirements if script else ()
    module = program.project.module(path) if path else None
    is_tooling = module and (not is_shipped(program, module) or _is_build_hook(program, path))
    packages = {*_absent_packages(program), *by_name(inline), *required_by(program, inline)}
    if is_tooling:
        if top_level_name in _BUILD_FILES.get(path.rpartition("/")[2], ()):
            return True
        packages |= _installed_by_tools(program)
    sources = {one for one in packages if could_be_imported_as(program, one, top_level_name)}
    # A package whose requirements are not on record may well bring in a popular one.
    table, popular = program.knowledge.load(Distributions), popular_packages(program)
    if any(one.kind == "main" and one.name not in popular for one in not_installed(program)):
        sources |= popular & {normalised(top_level_name), *table.providers.get(top_level_name, ())}
    is_product = module and not is_tooling and (module.is_package or "." in module.name)
    if is_product and sources and sources.isdisjoint(one.name for one in not_installed(program)):
        sources -= _locked_for_development(program)
    return bool(sources)


@query(on_cycle=frozenset())
def _locked_for_development(program: Program) -> frozenset[str]:
    """What the lock files show that only the tools of development bring, so that users lack it."""
    needs: dict[str, list[str]] = {}
    for lock in _locks(program).values():
        for package in lock.packages:
            if package.needs is not None:
                needs.setdefault(package.name, []).extend(package.needs)
    reached = [one.name for one in _all_requirements(program) if one.kind != "dev"]
    if any(one.name in reached and one.name not in needs for one in not_installed(program)):
        return frozenset()
    for name in reached:
        reached += needs.pop(name, ())
    return frozenset(needs)


def _is_build_hook(program: Program, path: str) -> bool:
    """Whether a `pyproject.toml` has the build run a file: a hook, a script or the version."""
    return any(path in declaration.build_hooks for declaration in declarations(program))


@query(on_cycle=False)
def has_unknown_needs(program: Program, path: str) -> bool:
    """Whether a file's own project declares a package of which nobody knows what it brings in."""
    unknown = {one.name for one in not_installed(program)} - popular_packages(program)
    if not unknown or _locked_names(program):
        return False
    return any(
        one.name in unknown and one.kind == "main" and not (one.marker or one.is_conda)
        for declaration in declarations_for(program, path)
        if is_inside(path, declaration.folder)
        for one in declaration.requirements
    )


def could_be_imported_as(program: Program, package: str, top_level_name: str) -> bool:
    """Whether a package's name suggests an import name, by the table or by convention."""
    if package in program.knowledge.load(Distributions).providers.get(top_level_name, ()):
        return True
    # `drf-flex-fields` gives `rest_flex_fields`, and `maxminddb-geolite2` gives `geolite2`
    last = normalised(top_level_name).rpartition("-")[2]
    if len(last) > _SHORTEST_STEM and _SUFFIX.sub("", package).endswith("-" + last):
        return True
    wanted = normalised(top_level_name).replace("-", "")
    joined, stem = _likely_names(package), wanted.rstrip("0123456789")
    # `webdavclient3` gives `webdav3`
    return wanted in joined or (
        len(stem) >= _SHORTEST_STEM
        and any(name.startswith(stem) and len(name) <= 2 * len(stem) for name in joined)
    )


@lru_cache(maxsize=4096)
def _likely_names(package: str) -> frozenset[str]:
    spellings = {package, _PREFIX.sub("", package), package.partition("-")[0]}
    spellings |= {_SUFFIX.sub("", spelling) for spelling in spellings}
    spellings |= {spelling.rstrip("0123456789") for spelling in spellings}
    return frozenset(spelling.replace("-", "") for spelling in spellings)


@query(on_cycle=frozenset())
def _absent_packages(program: Program) -> frozenset[str]:
    """What a full install would add to the environment, as far as can be told."""
    installed = program.libraries.distributions()
    wanted = {one.name for one in not_installed(program)}
    if wanted:
        wanted |= _locked_names(program)
    wanted.update(required_by(program, _all_requirements(program)))
    return frozenset(name for name in wanted if name not in installed)


@query(on_cycle=frozenset())
def _installed_by_tools(program: Program) -> frozenset[str]:
    """What is put into separate environments, to build or test the project."""
    names = read_tool_names(_served_files(program), program.project.read)
    return frozenset(names.difference(program.libraries.distributions()))


def required_by(program: Program, declared: Iterable[Requirement]) -> dict[str, Requirement]:
    """What some declared packages require, at any depth, each with the one that leads to it."""
    pending = [(one.name, tuple(map(normalised, one.extras)), one) for one in declared]
    seen: set[tuple[str, tuple[str, ...]]] = set()
    found: dict[str, Requirement] = {}
    for name, extras, root in pending:  # grows as it is read, so the nearest requirer comes first
        if (name, extras) not in seen:
            seen.add((name, extras))
            for need in _needs(program, name):
                if not need.for_extra or need.for_extra in extras:
                    found.setdefault(need.name, root)
                    pending.append((need.name, need.extras, root))
    return found


def _needs(program: Program, package: str) -> Iterable[Need]:
    installed = program.libraries.distributions().get(package)
    if installed:
        return installed.requires
    return map(Need, program.knowledge.load(Distributions).brings.get(package, ()))


@query(on_cycle=frozenset())
def popular_packages(program: Program) -> frozenset[str]:
    """Every package that the knowledge table names."""
    table = program.knowledge.load(Distributions)
    lists: tuple[Mapping[str, list[str]], ...] = (table.providers, table.brings, table.alternatives)
    named = (name for one in lists for names in one.values() for name in names)
    return frozenset(named) | frozenset(table.brings)
