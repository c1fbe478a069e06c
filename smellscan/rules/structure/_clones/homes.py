"""Where copies live: whether they could share a function, and by what name it is imported."""

from collections.abc import Iterator
from posixpath import basename, dirname, join

from smellscan.conventions.words import words_of
from smellscan.core.exemption import Reason
from smellscan.program.names.loading import loaded_with
from smellscan.program.program import Program
from smellscan.program.store.layout import MANIFESTS
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.structure._deprecation import is_deprecated

# Each makes its folder a thing that is built or installed by itself.
_SHIPPING_FILES = (*MANIFESTS, "requirements.txt", "Dockerfile", "manifest.json", "SKILL.md")
_SUPERSEDED = frozenset({"legacy", "deprecated", "old"})


class Unshared(Reason):
    """Why copies stay apart. See duplicate-logic's page."""

    SHIPPED_APART = "shipped-apart"
    ON_ITS_WAY_OUT = "on-its-way-out"


def _ship_apart(program: Program, one: str, other: str) -> bool:
    """Whether two files are shipped separately, and load nothing from a common distribution."""
    if _shipped_in(program, dirname(one)) == _shipped_in(program, dirname(other)):
        return False
    own, its = (
        {_shipped_in(program, dirname(path)) for path in loaded_with(program, start)}
        for start in (one, other)
    )
    return own.isdisjoint(its)


@query(on_cycle="")
def _shipped_in(program: Program, folder: str) -> str:
    """The nearest folder, here or above, that is shipped by itself. No subpackage is."""
    project = program.project
    if not folder:
        return folder
    marks = (project.read(join(folder, name)) for name in _SHIPPING_FILES)
    if not project.layout.is_package(dirname(folder)) and any(one is not None for one in marks):
        return folder
    return _shipped_in(program, dirname(folder))


def why_unshared(program: Program, one: Scope, other: Scope) -> Unshared | None:
    """Why nobody would tie two copies to one function, however much they have in common."""
    if one.module is not other.module and _ship_apart(program, one.module.path, other.module.path):
        return Unshared.SHIPPED_APART
    is_leaving = _is_superseded(one.module) != _is_superseded(other.module)
    if is_leaving or is_deprecated(program, one) or is_deprecated(program, other):
        return Unshared.ON_ITS_WAY_OUT
    return None


def _is_superseded(module: Module) -> bool:
    """Whether it is named as an earlier form of something. A plain `legacy` may be in full use."""
    words = words_of(module.name.rpartition(".")[2])
    return len(words) > 1 and not _SUPERSEDED.isdisjoint((words[0], words[-1]))


def known_name(program: Program, scope: Scope) -> str:
    """A scope's full name, as the project's imports would spell it."""
    return import_name(program, scope.module) + scope.full_name.removeprefix(scope.module.name)


@query(on_cycle="")
def import_name(program: Program, module: Module) -> str:
    """A folder without `__init__.py` is a package if the project's imports take it for one."""
    layout = program.project.layout
    root = layout.import_root(module.path)
    if not root or root == dirname(module.path):  # a loose file is named from the top already
        return module.name
    program.project.files()
    imported = program.project.imported_modules()

    def uses(spelling: tuple[str, str]) -> int:
        """The imports that lead to the project's files, and not to a library of that name."""
        above, name = spelling
        top = name.partition(".")[0] + "."
        stems = (join(above, *one.split(".")) for one in imported if one.startswith(top))
        return sum(basename(stem) in layout.entries.get(dirname(stem), ()) for stem in stems)

    return max(_spellings(root, module.name), key=uses)[1]


def _spellings(root: str, name: str) -> Iterator[tuple[str, str]]:
    """Each folder that a module may be imported from, with its name from there."""
    yield root, name
    while root and basename(root).isidentifier():
        root, name = dirname(root), f"{basename(root)}.{name}"
        yield root, name
