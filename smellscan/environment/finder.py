"""Finds modules as the import system would, and their stubs as a type checker would."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from smellscan.environment import stdlib
from smellscan.environment.disk import Disk
from smellscan.environment.model import Environment, LibraryModule

_COMPILED_SUFFIXES = (".so", ".pyd", ".pyc")
_ARCHIVE_SUFFIXES = (".zip", ".egg", ".whl", ".pyz")
_PATH_EXTENDERS = (b"extend_path", b"declare_namespace")


class _Files(Struct, frozen=True):
    """What a search found for one name."""

    source: Path | None = None
    stub: Path | None = None
    is_compiled: bool = False
    folders: tuple[Path, ...] = ()

    @property
    def runs(self) -> bool:
        return self.source is not None or self.is_compiled

    @property
    def exists(self) -> bool:
        return self.runs or self.stub is not None or bool(self.folders)


class _Names(Struct, frozen=True):
    """The single-file modules of a folder, or everything at the top of an archive."""

    sources: set[str]
    stubs: set[str]
    compiled: set[str]


class _Found(Struct, frozen=True):
    """A module, with its own folders and those of its stub package kept apart."""

    module: LibraryModule
    folders: tuple[Path, ...] = ()
    stub_folders: tuple[Path, ...] = ()


class Finder:
    """Look-ups by dotted name in one environment."""

    def __init__(self, environment: Environment, disk: Disk) -> None:
        self._environment = environment
        self._disk = disk
        self._hooked = dict(environment.hooked)
        self._found: dict[str, _Found | None] = {}
        self._modules: dict[Path, _Names] = {}

    def find(self, name: str) -> LibraryModule | None:
        """The module with a dotted name."""
        found = self._look_up(name)
        return found.module if found else None

    def submodules(self, package: str) -> list[str]:
        """The names directly inside a package, or with "" the top-level names."""
        prefix = f"{package}." if package else ""
        return sorted(name for name in self.likely_submodules(package) if self.find(prefix + name))

    def likely_submodules(self, package: str) -> set[str]:
        """The same, and some that cannot be imported after all. No folder below is opened."""
        if package:
            module = self.find(package)
            folders = module.folders if module else ()
        else:
            environment = self._environment
            folders = (stdlib.typeshed_folder(), *environment.stdlib, *environment.search_paths)
        prefix = f"{package}." if package else ""
        names = {name for folder in folders for name in self._names_in(folder)}
        names.update(self._hooked_below(prefix))
        return names - {"__init__", "__pycache__"}

    def installed_names(self) -> list[str]:
        """The entries of the search path that look like modules."""
        names = {name for path in self._environment.search_paths for name in self._names_in(path)}
        return sorted(names.union(self._hooked_below("")))

    def _names_in(self, folder: Path) -> Iterator[str]:
        modules = self._modules_in(folder)
        names = modules.sources | modules.stubs | modules.compiled
        yield from (name for name in names if name and "." not in name)
        for name, is_folder in self._disk.listing(folder).items():
            if is_folder and name.removesuffix("-stubs").isidentifier():
                yield name.removesuffix("-stubs")

    def _hooked_below(self, prefix: str) -> list[str]:
        below = (name.removeprefix(prefix) for name in self._hooked if name.startswith(prefix))
        return [name.partition(".")[0] for name in below]

    def _look_up(self, name: str) -> _Found | None:
        if name not in self._found:
            parent, dot, last = name.rpartition(".")
            if not last:
                return None
            if dot:
                self._found[name] = self._child(self._look_up(parent), name, last)
            else:
                self._found[name] = self._top_level(name)
        return self._found[name]

    def _top_level(self, name: str) -> _Found | None:
        environment = self._environment
        if name == "typing_extensions":  # an ordinary package, though its stub is with the standard
            own = self._search(name, environment.search_paths)
            stub = self._search(name, (stdlib.typeshed_folder(),))
            return self._combined(name, own, stub, is_stdlib=False) if own.runs else None
        found = self._in_stdlib(name, name, environment.stdlib, (stdlib.typeshed_folder(),))
        if found and name not in self._hooked:
            return found
        if stdlib.is_built_in_without_stub(name, environment.version):
            return _Found(LibraryModule(name=name, is_compiled=True, is_stdlib=True))
        stubs = self._search(f"{name}-stubs", environment.search_paths)
        own = self._search(name, environment.search_paths)
        return self._installed(name, own, stubs, is_library=True)

    def _child(self, parent: _Found | None, name: str, last: str) -> _Found | None:
        if parent is None:
            return None
        module = parent.module
        if module.is_stdlib:
            return self._in_stdlib(name, last, parent.folders, parent.stub_folders)
        if module.is_compiled and not (module.source or module.stub or module.folders):
            return _Found(LibraryModule(name=name, is_compiled=True))  # nothing says what it holds
        own = self._search(last, parent.folders)
        stubs = self._search(last, parent.stub_folders)
        is_namespace = not (module.source or module.stub or module.is_compiled)
        return self._installed(name, own, stubs, is_library=is_namespace)

    def _in_stdlib(
        self, name: str, last: str, folders: Sequence[Path], stub_folders: Sequence[Path]
    ) -> _Found | None:
        own = self._search(last, folders)
        is_listed = stdlib.has_module(name, self._environment.version, self._environment.platform)
        stubs = self._search(last, stub_folders) if is_listed or own.runs else _Files()
        if not (own.runs or stubs.exists or (own.folders and "." in name)):
            return None
        if not own.runs and "." not in name and stdlib.exists_at_run_time(name):
            own = _Files(is_compiled=True)  # built into the interpreter
        return self._combined(name, own, stubs, is_stdlib=True)

    def _installed(
        self, name: str, own: _Files, stubs: _Files, *, is_library: bool
    ) -> _Found | None:
        if not own.runs and name in self._hooked:
            target = self._hooked[name]
            served = self._search(target.name, [target.parent]) if target else None
            own = _Files(is_compiled=True) if served is None else served if served.exists else own
        if is_library and stubs.exists and not own.exists:
            # Stubs without their library may be partial, or of any version: they prove nothing.
            return _Found(LibraryModule(name=name, is_compiled=True))
        if own.exists or stubs.exists:
            return self._combined(name, own, stubs, is_stdlib=False)
        # A hook that serves `a.b` makes `a` a namespace package.
        below = [path for hooked, path in self._hooked.items() if hooked.startswith(f"{name}.")]
        folders = tuple(path.parent for path in below if path)
        return _Found(LibraryModule(name=name, folders=folders)) if below else None

    def _combined(self, name: str, own: _Files, stubs: _Files, *, is_stdlib: bool) -> _Found:
        # The stubs of a plain module are shipped as a package too, but with nothing inside.
        stub_folders = tuple(
            folder for folder in stubs.folders if set(self._names_in(folder)) - {"__init__"}
        )
        module = LibraryModule(
            name=name,
            source=own.source,
            stub=stubs.stub or own.stub,
            is_compiled=own.is_compiled and own.source is None,
            is_stdlib=is_stdlib,
            folders=own.folders + stub_folders,
        )
        return _Found(module, own.folders, stub_folders)

    def _search(self, name: str, folders: Sequence[Path]) -> _Files:
        """The first module or package of a name; failing that, a namespace of all its folders."""
        portions = tuple(folder / name for folder in folders if self._has_folder(folder, name))
        stub: Path | None = None
        for folder in folders:
            package = _Files()
            if self._has_folder(folder, name):
                package = self._module(folder / name, "__init__")
            if package.runs:
                shared = len(portions) > 1 and self._extends_its_path(package)
                return replace(package, folders=portions if shared else (folder / name,))
            module = self._module(folder, name)
            stub = stub or module.stub or package.stub
            if module.runs:
                # An extension keeps the stubs of its submodules in a folder of the same name.
                return replace(module, stub=stub, folders=(folder / name,) if package.stub else ())
        return _Files(stub=stub, folders=portions)

    def _has_folder(self, folder: Path, name: str) -> bool:
        return self._disk.listing(folder).get(name, False)

    def _extends_its_path(self, package: _Files) -> bool:
        text = self._disk.read(package.source) if package.source else None
        return text is not None and any(word in text for word in _PATH_EXTENDERS)

    def _module(self, folder: Path, name: str) -> _Files:
        modules = self._modules_in(folder)
        return _Files(
            folder / f"{name}.py" if name in modules.sources else None,
            folder / f"{name}.pyi" if name in modules.stubs else None,
            name in modules.compiled,
        )

    def _modules_in(self, folder: Path) -> _Names:
        if folder not in self._modules:
            listing = self._disk.listing(folder)
            if not listing and folder.suffix in _ARCHIVE_SUFFIXES:
                self._modules[folder] = _Names(set(), set(), set(_archived(folder)))
            else:
                files = [name for name, is_folder in listing.items() if not is_folder]
                self._modules[folder] = _by_module(files)
        return self._modules[folder]


def _by_module(files: list[str]) -> _Names:
    return _Names(
        {file[:-3] for file in files if file.endswith(".py")},
        {file[:-4] for file in files if file.endswith(".pyi")},
        {file.partition(".")[0] for file in files if file.endswith(_COMPILED_SUFFIXES)},
    )


def _archived(archive: Path) -> list[str]:
    import zipfile

    try:
        if not archive.is_file():
            return []
        with zipfile.ZipFile(archive) as opened:
            members = opened.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return []
    code = (member for member in members if member.endswith((".py", *_COMPILED_SUFFIXES)))
    return [member.partition("/")[0].partition(".")[0] for member in code]
