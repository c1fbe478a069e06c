"""How the project's files map to module names, and where an absolute import may look."""

from collections.abc import Sequence
from functools import cached_property
from posixpath import basename, dirname, join

from smellscan.core.snapshot import NOTEBOOK_SUFFIX, UNLISTED

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_COMPILED = (".so", ".pyd", ".pyx", ".c", ".cpp", ".cc", ".rs", ".proto", ".in", ".ui")


class Layout:
    """The folders and files of one snapshot. A *stem* is a module's path without its suffix."""

    def __init__(self, files: Sequence[str], root_name: str) -> None:
        self.files = frozenset(files)
        self._search_paths: dict[str, tuple[str, ...]] = {}  # by folder
        self.root_name = root_name
        self.entries: dict[str, set[str]] = {}  # folder to the names that can be imported from it
        self.built: set[str] = set()  # stems of modules that a build step may produce
        for path in files:
            folder, _, file = path.rpartition("/")
            name = file.partition(".")[0]
            if file.endswith(_COMPILED):
                self.built.add(join(folder, name))
            elif file == UNLISTED and folder:
                folder, _, name = folder.rpartition("/")
            elif not file.endswith((".py", ".pyi")):
                continue
            while name not in self.entries.setdefault(folder, set()):
                self.entries[folder].add(name)
                if not folder:
                    break
                folder, _, name = folder.rpartition("/")

    def is_package(self, folder: str) -> bool:
        """Whether a folder is a regular package."""
        init = join(folder, "__init__.py")
        return init in self.files or init + "i" in self.files

    def is_root(self, folder: str) -> bool:
        """Whether a folder is that of a project, or its `src`."""
        above = dirname(folder) if basename(folder) == "src" else folder
        return above in self._project_roots or folder in self._project_roots

    def import_root(self, path: str) -> str | None:
        """The folder that a file's module name is relative to; None if that is above the root."""
        folder = root = dirname(path)
        while True:
            if self.is_package(folder) and folder not in self._source_folders:
                if not folder:
                    return None
                root = dirname(folder)
            if not folder or folder in self._project_roots:
                return root
            folder = dirname(folder)

    def module_name(self, path: str) -> str:
        """The dotted name by which a file is most likely imported."""
        root = self.import_root(path)
        if root is None:
            relative = f"{self.root_name}/{path}"
        else:
            if root == dirname(path):  # no package around it: a namespace package, or a script
                root = next((one for one in self._nearest_roots(path) if is_inside(path, one)), "")
            relative = path[len(root) + 1 :] if root else path
        stem = relative.rpartition(".")[0].removesuffix("/__init__")
        # No import reaches a notebook, and a module beside it may have the same stem.
        return stem.replace("/", ".") + " (notebook)" * path.endswith(NOTEBOOK_SUFFIX)

    def search_path(self, path: str) -> tuple[str, ...]:
        """The folders that come before installed packages, for imports in a file."""
        folder = path.rpartition("/")[0]
        if folder not in self._search_paths:
            root = self.import_root(path)
            own = [] if root is None else [root]
            roots = dict.fromkeys([*own, *self._nearest_roots(path)])
            self._search_paths[folder] = tuple(
                one for one in roots if one in self._source_folders or not self.is_package(one)
            )
        return self._search_paths[folder]

    def anywhere(self, name: str) -> list[str]:
        """Every folder that holds a module of this name. `sys.path` may be changed to reach one."""
        return self._folders_by_entry.get(name, [])

    def _nearest_roots(self, path: str) -> list[str]:
        above = [root for root in self._project_roots if is_inside(path, root)]
        ordered = sorted(above, key=len, reverse=True)
        return [one for root in ordered for one in (join(root, "src"), root) if one in self.entries]

    @cached_property
    def _project_roots(self) -> frozenset[str]:
        folders = {dirname(path) for path in self.files if basename(path) in MANIFESTS}
        # A `setup.py` inside a package is an ordinary module.
        return frozenset({"", *(folder for folder in folders if not self._in_package(folder))})

    def _in_package(self, folder: str) -> bool:
        has_manifest = join(folder, "pyproject.toml") in self.files
        return self.is_package(folder) and (not has_manifest or self._ships_its_manifest(folder))

    def _ships_its_manifest(self, folder: str) -> bool:
        """Whether a package merely carries one. No root holds `py.typed` or private modules."""
        names = self.entries.get(folder, ())
        private = (name for name in names if name.startswith("_") and not name.endswith("__"))
        marks = ("py.typed", *(name + ".py" for name in private))
        is_marked = any(join(folder, name) in self.files for name in marks)
        return is_marked and self.is_package(folder) and "src" not in names

    @cached_property
    def _source_folders(self) -> frozenset[str]:
        """Project roots are import roots even where they hold a stray `__init__.py`."""
        return frozenset(
            root
            for root in self._project_roots
            if any(join(root, name) in self.files for name in MANIFESTS)
            and not self._ships_its_manifest(root)
        )

    @cached_property
    def _folders_by_entry(self) -> dict[str, list[str]]:
        folders: dict[str, list[str]] = {}
        for folder in sorted(self.entries):
            for name in self.entries[folder]:
                folders.setdefault(name, []).append(folder)
        return folders


def is_inside(path: str, folder: str) -> bool:
    """Whether a project file is in or below a folder."""
    return not folder or path.startswith(folder + "/")
