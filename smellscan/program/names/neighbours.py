"""Which of a repository's other projects a file can import from."""

import re
from posixpath import basename, dirname, join

from smellscan.program.dependencies import declarations
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.tracking import query

_PATH_CHANGES = ("insert", "append", "extend")
_NAMESPACE_KEYS = ("call:extend_path", "call:declare_namespace")
_PROSE = (".md", ".rst")


def is_out_of_reach(program: Program, importer: Module, folder: str, name: str) -> bool:
    """Whether a folder's `name` is another project's, which the importer's does not point to.

    That takes a sign that the two do not run together: other environments, or a package each.
    """
    if is_inside(importer.path, folder):
        return False
    environment = program.libraries.environment
    is_apart = environment.serves(importer.path) and not environment.serves(join(folder, name))
    if not (is_apart or _has_package(program, importer, name)):
        return False
    home, theirs = _home_of(program, dirname(importer.path)), _home_of(program, folder)
    if is_inside(importer.path, theirs) or not (home or is_apart):
        return False
    return not _points_to(program, home, theirs)


def changes_path(module: Module) -> bool:
    """Whether a module adds to `sys.path`."""
    return any(
        scope.path(call.func) == f"sys.path.{method}"
        for method in _PATH_CHANGES
        for scope in module.scopes_with(f"call:{method}")
        for _, call in scope.calls()
    )


def _has_package(program: Program, importer: Module, name: str) -> bool:
    """One that leaves no room for portions elsewhere."""
    project = program.project
    folders = set(project.layout.anywhere(name))
    for folder in filter(folders.__contains__, project.layout.search_path(importer.path)):
        if package := project.module(join(folder, name, "__init__.py")):
            return not any(key in package.facts.index for key in _NAMESPACE_KEYS)
    return False


def _home_of(program: Program, folder: str) -> str:
    """The innermost folder around it that has a list of dependencies."""
    homes = (manifest.folder for manifest in declarations(program))
    return max((home for home in homes if is_inside(folder + "/", home)), key=len, default="")


@query(on_cycle=True)
def _points_to(program: Program, home: str, other: str) -> bool:
    """By a dependency, by a path in a file such as its Dockerfile, or by a change to `sys.path`."""
    project, manifests = program.project, declarations(program)
    names = {name for manifest in manifests if manifest.folder == other for name in manifest.names}
    lists = (manifest.requirements for manifest in manifests if manifest.folder == home)
    if any(requirement.name in names for requirements in lists for requirement in requirements):
        return True
    word = re.escape(basename(other).encode(errors="replace"))
    files = {manifest.path for manifest in manifests if manifest.folder == home}
    files.update(p for p in project.files() if dirname(p) == home and not p.endswith(_PROSE))
    as_path = re.compile(rb"[\w.]/%b(?![\w.-])" % word)
    if any(as_path.search(project.read(path) or b"") for path in sorted(files)):
        return True
    as_text = re.compile(rb"""["'/]%b["'/]""" % word)
    return any(
        (module := project.module(path))
        and changes_path(module)
        and as_text.search(project.read(path) or b"")
        for path in project.paths_with("import:sys")
        if is_inside(path, home) or is_inside(home + "/", dirname(path))
    )
