"""Chooses the environment that a scan resolves imports against."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from smellscan.core.errors import UsageError
from smellscan.environment.disk import names_in, read_text
from smellscan.environment.installations import Installation, installation_in, installation_of
from smellscan.environment.managers import installations_for, is_made_for, is_workspace_of
from smellscan.environment.model import Environment
from smellscan.environment.path_files import read_path_file
from smellscan.environment.tool_settings import Place

_COMMANDS = ("python", "python3")
_TOOL_RECEIPTS = ("pipx_metadata.json", "uv-receipt.toml")


def find_environment(
    python: str | None, project_root: Path, environ: Mapping[str, str]
) -> Environment:
    """The environment that `python` names, or else the one the project most likely runs in."""
    root = Path(os.path.abspath(project_root))
    if python is not None:
        return _environment(_named(python, root, environ), root, environ, is_last_resort=False)
    if installation := next(_likely(root, environ), None):
        return _environment(installation, root, environ, is_last_resort=False)
    if installation := _default_python(root, environ):
        return _environment(installation, root, environ, is_last_resort=True)
    if installation := installation_in(Path(sys.base_prefix)):
        return _environment(installation, root, environ, is_last_resort=True)
    raise UsageError("found no Python environment; name one with --python")


def _named(python: str, root: Path, environ: Mapping[str, str]) -> Installation:
    given = os.path.expanduser(python)
    places = [Path(os.path.abspath(given)), root / given] if given else []
    path = next((place for place in places if os.path.lexists(place)), None)
    if path is None:
        is_command = bool(given) and os.path.basename(given) == given
        found = next(_on_search_path((given,), root, environ), None) if is_command else None
        cause = "no such file, folder or command" if is_command else "no such file or folder"
    elif os.path.isdir(path):
        found = installation_in(path)
        cause = "the folder holds no Python 3 environment (no pyvenv.cfg or standard library)"
    else:
        found = _started_by(path, root, environ)
        cause = "not a Python 3 interpreter; if it is a wrapper, name its environment's folder"
    if found is None:
        raise UsageError(f"--python {python}: {cause}")
    return found


def _likely(root: Path, environ: Mapping[str, str]) -> Iterator[Installation]:
    """An active environment comes first, unless it was made for another project."""

    def default_python() -> str:
        installation = _default_python(root, environ)
        return "{}.{}".format(*installation.version) if installation else ""

    active = next(filter(None, map(installation_in, _active_prefixes(environ))), None)
    for place in _workspace(Place(root, environ, default_python)):
        if active and _may_serve(active, place):
            yield active
        yield from installations_for(place)
    if active:
        yield active


def _may_serve(active: Installation, place: Place) -> bool:
    prefix = active.extends or active.prefix
    is_over_system = active.extends and not os.path.isfile(prefix / "pyvenv.cfg")
    return not is_over_system and is_made_for(prefix, place) is not False


def _active_prefixes(environ: Mapping[str, str]) -> Iterator[Path]:
    if active := environ.get("VIRTUAL_ENV"):
        if _is_hook_environment(Path(active), environ):
            yield from _active_before_hook(environ)
        else:
            yield Path(os.path.abspath(active))
    conda = environ.get("CONDA_PREFIX")
    is_base = environ.get("CONDA_DEFAULT_ENV") == "base"
    if conda and not is_base and not os.path.isdir(Path(conda, "condabin")):
        yield Path(os.path.abspath(conda))


def _workspace(project: Place) -> Iterator[Place]:
    """A project and the folders above it in its repository, or else a workspace that lists it."""
    yield project
    folders = [project.folder, *project.folder.parents]
    tops = (number for number, folder in enumerate(folders) if os.path.exists(folder / ".git"))
    top = next(tops, None)
    for folder in folders[1 : None if top is None else top + 1]:
        place = Place(folder, project.environ, project.default_python)
        if top is not None or is_workspace_of(place, project.folder):
            yield place


def _default_python(root: Path, environ: Mapping[str, str]) -> Installation | None:
    found = _on_search_path(_COMMANDS, root, environ)
    return next((each for each in found if not _is_tool_environment(each.prefix, environ)), None)


def _is_tool_environment(prefix: Path, environ: Mapping[str, str]) -> bool:
    """Whether pre-commit, pipx or uv made it to run a command in."""
    return (
        _is_hook_environment(prefix, environ)
        or prefix.parent.name.startswith("archive-v")  # in uv's cache
        or any(os.path.isfile(prefix / name) for name in _TOOL_RECEIPTS)
    )


def _is_hook_environment(prefix: Path, environ: Mapping[str, str]) -> bool:
    return "PRE_COMMIT" in environ and os.path.realpath(prefix) == os.path.realpath(sys.prefix)


def _active_before_hook(environ: Mapping[str, str]) -> Iterator[Path]:
    """pre-commit overwrites VIRTUAL_ENV, but the user's environment stays on the search path."""
    for folder in _search_path(environ):
        prefix = folder.parent
        if os.path.isfile(prefix / "pyvenv.cfg") and not _is_tool_environment(prefix, environ):
            yield prefix


def _search_path(environ: Mapping[str, str], variable: str = "PATH") -> list[Path]:
    entries = environ.get(variable, "").split(os.pathsep)
    return [Path(os.path.abspath(entry)) for entry in entries if entry]


def _on_search_path(
    commands: tuple[str, ...], root: Path, environ: Mapping[str, str]
) -> Iterator[Installation]:
    names = [command + suffix for command in commands for suffix in ("", ".exe")]
    for path in (folder / name for folder in _search_path(environ) for name in names):
        if os.path.isfile(path) and (installation := _started_by(path, root, environ)):
            yield installation


def _started_by(command: Path, root: Path, environ: Mapping[str, str]) -> Installation | None:
    versions = command.parent.parent / "versions"
    if command.parent.name != "shims" or not os.path.isdir(versions):
        return installation_of(command)
    installed = sorted(names_in(versions), key=_release_order, reverse=True)
    for wanted in _pyenv_versions(versions.parent, root, environ):
        for name in (wanted, *(name for name in installed if name.startswith(f"{wanted}."))):
            if name in installed and os.path.isfile(versions / name / "bin" / command.name):
                return installation_of(versions / name / "bin" / command.name)
    return None


def _pyenv_versions(pyenv: Path, root: Path, environ: Mapping[str, str]) -> list[str]:
    if chosen := environ.get("PYENV_VERSION"):
        return chosen.split(":")
    files = [*(folder / ".python-version" for folder in (root, *root.parents)), pyenv / "version"]
    return next((versions for file in files if (versions := read_text(file).split())), [])


def _release_order(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", name)]


def _environment(
    installation: Installation, root: Path, environ: Mapping[str, str], *, is_last_resort: bool
) -> Environment:
    paths = [path for path in _search_path(environ, "PYTHONPATH") if os.path.exists(path)]
    hooked: dict[str, Path | None] = {}
    seen: set[Path] = set()
    sites = [*installation.own_sites, *_user_sites(installation, environ)]
    sites += installation.system_sites
    if extended := installation.extends and installation_in(installation.extends):
        # An overlay holds no package, and has a new name on each run, which would void the cache.
        sites[: len(installation.own_sites)] = _layers(installation)
        installation = replace(extended, interpreter=installation.interpreter)
    while sites:
        site = sites.pop(0)
        if site in seen:
            continue
        seen.add(site)
        paths.append(site)
        for name in names_in(site):
            if name.endswith((".pth", ".egg-link")) and not name.startswith("."):
                additions = read_path_file(site / name)
                paths += additions.paths
                sites[:0] = additions.sites
                hooked = additions.hooked | hooked
    prefix = installation.prefix
    shown = prefix.relative_to(root).as_posix() if root in prefix.parents else prefix
    major, minor = installation.version
    return Environment(
        label=f"Python {major}.{minor} in {shown}",
        version=installation.version,
        platform=installation.platform,
        interpreter=installation.interpreter,
        stdlib=installation.stdlib,
        search_paths=tuple(dict.fromkeys(paths)),
        hooked=tuple(sorted(hooked.items())),
        is_last_resort=is_last_resort,
    )


def _layers(overlay: Installation) -> list[Path]:
    """What `uv run --with` stacks up. What came with smellscan must not hide the project's own."""
    files = (site / name for site in overlay.own_sites for name in names_in(site))
    layers = [
        site for file in files if file.suffix == ".pth" for site in read_path_file(file).sites
    ]
    return sorted(layers, key=lambda site: _is_own_layer(site, overlay))


def _is_own_layer(site: Path, overlay: Installation) -> bool:
    return overlay.extends not in site.parents and os.path.isdir(site / "smellscan")


def _user_sites(installation: Installation, environ: Mapping[str, str]) -> list[Path]:
    """Where `pip install --user` puts packages."""
    if installation.is_isolated or environ.get("PYTHONNOUSERSITE"):
        return []
    major, minor = installation.version
    if installation.is_windows:
        places = [("APPDATA", f"Python/Python{major}{minor}")]
    elif environ.get("PYTHONUSERBASE"):
        places = [("PYTHONUSERBASE", f"lib/python{major}.{minor}")]
    else:
        places = [
            ("HOME", f".local/lib/python{major}.{minor}"),
            ("HOME", f"Library/Python/{major}.{minor}/lib/python"),
        ]
    sites = [Path(environ[base], rest, "site-packages") for base, rest in places if base in environ]
    return [site for site in sites if os.path.isdir(site)]
