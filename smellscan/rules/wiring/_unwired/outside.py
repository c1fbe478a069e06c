"""What lies outside the Python code and may reach into it: other projects, and other files."""

import re
from itertools import takewhile
from posixpath import basename, dirname, join, splitext

from smellscan.environment.manifests.documents import toml_if_sound, value_at
from smellscan.frameworks.listed import EntryPoints
from smellscan.program.dependencies import declarations, entry_points
from smellscan.program.program import Program
from smellscan.program.store.layout import MANIFESTS, is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role, role_of_folder
from smellscan.program.store.tracking import query
from smellscan.rules.wiring._unwired.users import modules_with

SETTINGS = (
    *("", ".toml", ".cfg", ".ini", ".conf", ".env", ".yml", ".yaml", ".json", ".tf", ".nix"),
    *(".sh", ".bash", ".bat", ".ps1", ".mk", ".service", ".spec", ".wsgi", ".zcml", ".ipynb"),
    *(".rst", ".pyx", ".mako", ".dockerfile", ".example", ".template", ".prod", ".dev"),
)
TEMPLATES = (".html", ".htm", ".jinja", ".jinja2", ".j2", ".txt", ".xml", ".mako", ".pt", ".kv")
_DEPLOYMENT = ("manage.py", "Dockerfile", "Procfile", "docker-compose.yml", "compose.yaml")
_IMPORT = rb"(?m)^[ \t]*(?:from [\w.]+ import [\w(*]|import \w+(?:\.\w+)+(?: as \w+)?\r?$)"
_JSON_DEPTH = 2  # deeper ones are data
_JSON_SIZE = 100_000


@query(on_cycle=())
def text_of_files(program: Program, suffixes: tuple[str, ...]) -> tuple[bytes, ...]:
    """The files with some suffixes, the tests' aside, and the Python that is in no module."""
    project = program.project
    texts = [*map(project.read, project.paths_with("unparsed:*")), *_embedded_python(program)]
    for path in project.files():
        suffix = splitext(path)[1]
        is_wanted = suffix in suffixes or basename(path) in MANIFESTS  # `setup.py` too
        if not is_wanted or (suffix == ".json" and path.count("/") > _JSON_DEPTH):
            continue
        text = project.read(path) if role_of_folder(path) is not Role.TEST else None
        # A baseline or a report names the very code that this rule found.
        if text and not (suffix == ".json" and (len(text) > _JSON_SIZE or b"unwired-code" in text)):
            texts.append(text)
    return tuple(filter(None, texts))


@query(on_cycle=())
def _embedded_python(program: Program) -> tuple[bytes, ...]:
    """The files of any other kind that import from a package, as pages with code in them do."""
    project = program.project
    unread = {*program.knowledge.load(EntryPoints).without_python, *SETTINGS}
    kinds: dict[str, list[str]] = {}
    for path in project.files():
        suffix = splitext(path)[1].lower()
        if suffix not in unread and role_of_folder(path) is not Role.TEST:
            kinds.setdefault(suffix, []).append(path)
    found: list[bytes] = []
    for paths in kinds.values():
        # One binary file speaks for the rest of its kind.
        texts = takewhile(lambda text: b"\0" not in text, filter(None, map(project.read, paths)))
        found += (text for text in texts if b"import " in text and re.search(_IMPORT, text))
    return tuple(found)


def is_written(program: Program, suffixes: tuple[str, ...], word: str, *patterns: str) -> bool:
    """Whether one file holds a word, and matches some patterns."""
    wanted = word.encode()
    return any(
        wanted in text and all(re.search(pattern.encode(), text) for pattern in patterns)
        for text in text_of_files(program, suffixes)
    )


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
    starters = modules_with(program, "text:__main__", *app_keys(program))
    return any(module.role is Role.SHIPPED for module in starters) or bool(entry_points(program))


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
