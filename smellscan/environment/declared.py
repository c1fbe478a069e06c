"""The dependencies that a project declares, from its file list and a way to read files."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from posixpath import basename, dirname

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.core.snapshot import NOTEBOOK_SUFFIX
from smellscan.environment.manifests import line_lists, notebooks, setuptools_lists, toml_lists
from smellscan.environment.manifests.locks import Lock, Locked, is_lock, is_pylock, read_lock
from smellscan.environment.manifests.model import Kind, Manifest, Requirement, decoded, kind_named

Read = Callable[[str], bytes | None]

_PROJECT_READERS: dict[str, Callable[[Manifest], None]] = {
    "pyproject.toml": toml_lists.read_pyproject,
    "pixi.toml": toml_lists.read_pixi_toml,
    "Pipfile": toml_lists.read_pipfile,
    "setup.cfg": setuptools_lists.read_setup_cfg,
    "setup.py": setuptools_lists.read_setup_py,
}
_TOOL_READERS: dict[str, Callable[[Manifest], None]] = {
    "pyproject.toml": toml_lists.read_pyproject_tools,
    "tox.toml": toml_lists.read_tox_toml,
    "tox.ini": line_lists.read_tox_ini,
    "noxfile.py": line_lists.read_noxfile,
}
_LIST_FOLDERS = ("requirements", "reqs")
_REQUIREMENTS_FILE = regex(
    r"(?:^|/)(?:[^/]*requirements[^/]*|(?:requirements|reqs)/(?:[^/]+/)?[^/]+)\.(?:txt|in|pip)$"
)
_CONDA_FILE = regex(r"(?:^|/)(?:environment|conda)(?:[-_.][^/]*)?\.ya?ml$")
_PYTHON_REQUEST = regex(r"(?:c?python|pypy)?[-@]?(?:[>=~]=)?3\.(\d+)")
_SUFFIXES = (".txt", ".in", ".pip", ".yml", ".yaml", *_PROJECT_READERS)


class Declaration(Struct, frozen=True, kw_only=True):
    """One manifest, with the files that it includes."""

    path: str
    folder: str  # the code that it is about; "" is the root
    names: tuple[str, ...]  # those under which the project itself is installed
    requirements: tuple[Requirement, ...]
    entry_points: tuple[str, ...]  # "module" or "module:attribute"
    plugins: tuple[tuple[str, str], ...]  # the first name of an entry point's group, and its module
    build_hooks: tuple[str, ...] = ()  # files that its build back end runs
    python: str = ""  # the versions of Python that it allows, as `Requirement.specifier`
    is_complete: bool  # false if it is damaged, or part of its main list is computed
    damage: str = ""  # why it cannot be read


def is_manifest(path: str) -> bool:
    """Whether a file's name says that it may declare dependencies."""
    if not path.endswith(_SUFFIXES):
        return False
    is_list = _REQUIREMENTS_FILE.search(path) and "constraint" not in basename(path)
    return basename(path) in _PROJECT_READERS or bool(is_list or _CONDA_FILE.search(path))


def is_dependency_file(path: str) -> bool:
    """Whether a file's name says that it declares, constrains or locks dependencies."""
    return is_manifest(path.replace("constraints", "requirements")) or is_lock(path)


def read_declarations(
    files: Sequence[str], read: Read, cache_folder: Path | None = None
) -> list[Declaration]:
    """Every manifest among the files, those of nested projects included, in their order."""
    declarations = []
    for path in filter(is_manifest, files):
        manifest = Manifest(path, decoded(read(path) or b""))
        if basename(path) in _PROJECT_READERS:
            _PROJECT_READERS[basename(path)](manifest)
        elif _CONDA_FILE.search(path):
            line_lists.read_conda_environment(manifest, kind_named(path, "main"))
        else:
            line_lists.read_requirements(manifest, _kind_of_list(path))
        _follow_includes(manifest, read)
        declarations.append(_declaration(manifest, _folder_served(path)))
    written = list(declarations)
    for path in files:
        if is_pylock(path) or path.endswith("pixi.lock"):
            lock = read_lock(path, read(path) or b"", cache_folder)
            declarations.append(_lock_declaration(path, lock, written))
    return declarations


def read_script_declaration(path: str, data: bytes) -> Declaration | None:
    """A script's inline metadata, if it has any, or what a notebook's code cells install."""
    if path.endswith(NOTEBOOK_SUFFIX):
        manifest = Manifest(path, decoded(data))
        if notebooks.read_installs(manifest):
            return _declaration(manifest, dirname(path))
    if b"# /// script" not in data:
        return None
    manifest = Manifest(path, decoded(data))
    return _declaration(manifest, dirname(path)) if toml_lists.read_script(manifest) else None


def read_python_version(data: bytes) -> str:
    """What a `.python-version` allows, as a specifier. Empty if it names one like `system`."""
    words = re.sub(r"#.*", "", decoded(data)).split()
    minors = [found[1] for word in words if (found := _PYTHON_REQUEST.match(word))]
    return "||".join(f">=3.{minor}" for minor in minors) if len(minors) == len(words) else ""


def read_tool_names(files: Iterable[str], read: Read) -> set[str]:
    """The packages that a build front end, tox or nox installs, in environments of its own."""
    names: set[str] = set()
    for path in files:
        if reader := _TOOL_READERS.get(basename(path)):
            manifest = Manifest(path, decoded(read(path) or b""))
            reader(manifest)
            names.update(one.name for one in manifest.requirements)
    return names


def _lock_declaration(path: str, lock: Lock, written: list[Declaration]) -> Declaration:
    """Beside other lists, a lock only pins what they ask for. Alone, it is the list."""
    folder = _folder_served(path)
    lists = [declaration for declaration in written if declaration.folder == folder]
    asked: dict[str, Requirement] = {}
    for requirement in (requirement for each in lists for requirement in each.requirements):
        if requirement.name not in asked or requirement.kind == "main":
            asked[requirement.name] = requirement
    # Pixi's environments and platforms are alternatives; PEP 751 tells entries apart by markers.
    choices: dict[tuple[str, str], list[Locked]] = {}
    for package in lock.packages:
        if package.name in asked or (is_pylock(path) and not asked):
            choices.setdefault((package.name, package.marker), []).append(package)
    manifest = Manifest(path, "", damage=lock.damage, is_complete=not lock.damage)
    for (name, marker), packages in choices.items():
        kind = asked[name].kind if asked else kind_named(basename(path), "main")
        if "extra" in marker or "dependency_groups" in marker:
            kind = "extra" if kind == "main" else kind
        versions = dict.fromkeys(package.version for package in packages)
        pin = Requirement(
            name=name,
            spelling=name,
            path=path,
            line=packages[0].line,
            column=packages[0].column,
            kind=kind,
            specifier="||".join(f"=={version}" for version in versions) if all(versions) else "",
            marker=marker or (asked[name].marker if asked else ""),
            is_conda=packages[0].is_conda,
            is_generated=True,
        )
        manifest.requirements.append(pin)
    return _declaration(manifest, folder)


def _kind_of_list(path: str) -> Kind:
    is_optional = re.search(r"optional|extra", basename(path))
    return kind_named(path, "extra" if is_optional else "main")


def _folder_served(path: str) -> str:
    folder = dirname(path)
    if basename(path) not in _PROJECT_READERS:
        for candidate in (folder, dirname(folder)):
            if basename(candidate) in _LIST_FOLDERS:
                return dirname(candidate)
    return folder


def _follow_includes(manifest: Manifest, read: Read) -> None:
    seen: set[tuple[str, bool]] = {(manifest.path, False)}
    constraints: list[Requirement] = []
    while manifest.includes:
        path, kind = manifest.includes.pop(0)
        if (path, kind is None) not in seen:
            seen.add((path, kind is None))
            data = read(path)
            included = Manifest(path, decoded(data or b""))
            line_lists.read_requirements(included, kind or "main")
            if kind is None:
                constraints += included.requirements
                continue
            manifest.requirements += included.requirements
            manifest.includes += included.includes
            manifest.is_complete &= data is not None
    # A constraint asks for no package. It pins those that the list does ask for.
    asked = {requirement.name: requirement for requirement in manifest.requirements}
    manifest.requirements += [
        replace(pin, kind=listed.kind, marker=pin.marker or listed.marker, is_generated=True)
        for pin in constraints
        if (listed := asked.get(pin.name))
    ]


def _declaration(manifest: Manifest, folder: str) -> Declaration:
    return Declaration(
        path=manifest.path,
        folder=folder,
        names=tuple(dict.fromkeys(manifest.names)),
        requirements=tuple(manifest.requirements),
        entry_points=tuple(manifest.entry_points),
        plugins=tuple(manifest.plugins),
        build_hooks=tuple(manifest.build_hooks),
        python=manifest.python,
        is_complete=manifest.is_complete,
        damage=manifest.damage,
    )
