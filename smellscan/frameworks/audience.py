"""Whether a project is a library, which others import, or an application, which is only run."""

import re
from posixpath import basename, dirname, join

from smellscan.environment.manifests.documents import toml_if_sound, value_at
from smellscan.frameworks.listed import EntryPoints
from smellscan.program.dependencies import declarations, entry_points
from smellscan.program.program import Program
from smellscan.program.store.layout import MANIFESTS, is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.tracking import query

_DEPLOYMENT = ("manage.py", "Dockerfile", "Procfile", "docker-compose.yml", "compose.yaml")


@query(on_cycle=())
def app_keys(program: Program) -> tuple[str, ...]:
    """The index keys of the modules that make an application for a server or a runner."""
    return tuple("call:" + name for name in program.knowledge.load(EntryPoints).applications)


def is_library(program: Program, module: Module) -> bool:
    """Whether code outside the repository may import a module."""
    return _is_library(program, dirname(module.path), module.name.partition(".")[0])


@query(on_cycle=True)
def _is_library(program: Program, folder: str, package: str) -> bool:
    homes = [
        manifest.folder
        for manifest in declarations(program)
        if basename(manifest.path) in MANIFESTS and is_inside(folder + "/", manifest.folder)
    ]
    home = max(homes, key=len, default="")
    if not _is_built(program, home):
        return not _runs_something(program)
    files = program.project.layout.files
    has_script = any(
        target.startswith((package + ".", package + ":")) for target in _scripts(program)
    )
    is_run = has_script or any(join(home, name) in files for name in _DEPLOYMENT)
    return not is_run or _is_offered(program, home, package)


def _scripts(program: Program) -> list[str]:
    """The entry points that a user runs. A plug-in's modules are its host's to import."""
    plugins = {
        module
        for manifest in declarations(program)
        for host, module in manifest.plugins
        if not host.endswith("_scripts")
    }
    return [target for target in entry_points(program) if target.partition(":")[0] not in plugins]


@query(on_cycle=False)
def _is_built(program: Program, home: str) -> bool:
    """Whether a folder's manifest makes a distribution of it."""
    pyproject, setup, config = (program.project.read(join(home, name)) for name in MANIFESTS)
    document = toml_if_sound(pyproject)
    switches = (("uv", "package"), ("poetry", "package-mode"))
    is_off = any(value_at(document, "tool", *keys) is False for keys in switches)
    if is_off or b"Private :: " in (pyproject or b""):
        return False
    return bool(setup) or "build-system" in document or b"[metadata]" in (config or b"")


@query(on_cycle=False)
def _runs_something(program: Program) -> bool:
    """Whether the project has a way in. Without one, all that it holds is there to be imported."""
    project, keys = program.project, ("text:__main__", *app_keys(program))
    starters = (project.module(path) for key in keys for path in project.paths_with(key))
    is_started = any(module and module.role is Role.SHIPPED for module in starters)
    return is_started or bool(entry_points(program))


@query(on_cycle=True)
def _is_offered(program: Program, home: str, package: str) -> bool:
    """Whether a package says that it may be imported: by `py.typed`, its README or its manual."""
    name = re.escape(package)
    shown = rf"(?m)^[ \t>]*(?:from|import) {name}\b|(?:auto\w+::|module::|^:::) {name}\b".encode()
    for path in program.project.files():
        if path.endswith("/py.typed") and basename(dirname(path)) == package:
            return True
        is_readme = dirname(path) == home and basename(path).upper().startswith("README")
        is_manual = path.endswith(".rst") and is_inside(path, home)
        if (is_readme or is_manual) and re.search(shown, program.project.read(path) or b""):
            return True
    files = program.project.layout.files
    return join(home, "mkdocs.yml") in files and any(
        re.search(shown, program.project.read(path) or b"")
        for path in program.project.files()
        if path.endswith(".md") and is_inside(path, join(home, "docs"))
    )
