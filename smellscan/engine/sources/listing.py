"""Lists and reads a project's files on disk."""

import errno
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct

from smellscan.core.errors import UsageError
from smellscan.core.patterns import regex
from smellscan.core.snapshot import NOTEBOOK_SUFFIX, UNLISTED
from smellscan.engine.sources import git
from smellscan.engine.sources.roots import git_folder, is_project, top_of
from smellscan.facts.limits import MAX_FILE_SIZE, MAX_NOTEBOOK_SIZE

PYTHON_SUFFIXES = (".py", ".pyi", ".pyw")
CODE_SUFFIXES = (*PYTHON_SUFFIXES, NOTEBOOK_SUFFIX)

_NEVER_SOURCE = frozenset(
    {
        *(".git", ".hg", ".svn", ".jj"),
        *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".ipynb_checkpoints"),
        *(".hypothesis", ".pytype", ".virtual_documents", ".jupyter_cache"),
        *(".venv", ".tox", ".nox", ".eggs", ".direnv", ".pixi", "__pypackages__"),
        *("site-packages", "dist-packages"),
    }
)
_SELDOM_SOURCE = (".cache", "node_modules")
# No rule reads these, and a data set may hold millions of them.
_MEDIA = (
    *(".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".JPG", ".JPEG"),
    *(".wav", ".mp3", ".flac", ".ogg", ".mp4", ".avi", ".mov", ".pdf"),
    *(".npy", ".npz", ".parquet", ".pt", ".pkl", ".h5", ".dcm", ".zip", ".gz"),
)
_MARKS_OF_NON_SOURCE = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_ENVIRONMENT_FOLDERS = (
    *("bin", "Scripts", "lib", "lib64", "Lib", "include", "share", "etc"),
    *("lib-python", "lib_pypy", "local/bin", "local/lib"),
)
_BUILD_FOLDERS = ("build", "_build", "dist")
_BUILD_PRODUCTS = ("lib.", "bdist.", "temp.", "scripts-", "doctrees", "CMakeCache.txt")
# What build tools name a folder of theirs in `build`, and what they leave in one.
_PRODUCT_NAME = regex(r"lib$|(?:lib|bdist|temp|exe)\.|jupyter_execute$|.+-\d+\.\d")
_MARKS_OF_PRODUCT = (
    *("CACHEDIR.TAG", "conda-meta", "CMakeCache.txt", "meson-info"),
    *("PKG-INFO", ".buildinfo", "base_library.zip"),
)


class Listing(Struct):
    """What a walk over the project's folder found."""

    files: list[str] = []
    borrowed: set[str] = set()  # behind a link or in a git submodule
    skipped: set[str] = set()  # folders that hold no source
    repositories: list[str] = []  # the folders of other repositories, each ending in a slash
    unread: dict[str, str] = {}  # folders and files that could not be listed, with the cause
    loops: list[str] = []  # links that were not followed
    sparse: dict[str, str] = {}  # files that a sparse checkout leaves in git, with their ids
    uninitialised: list[str] = []  # submodules, whose files are unknown

    def would_skip(self, path: str) -> bool:
        """Whether a file would be left out if it were on disk."""
        folder = ""
        for name in path.split("/")[:-1]:
            folder += name
            if folder in self.skipped or _is_never_source(name):
                return True
            folder += "/"
        return path.endswith(_MEDIA)


def list_files(root: Path, named: Collection[str] = ()) -> Listing:
    """Every file below `root` but media, and those of environments, caches and build output.

    Python that no tool put there overrules a folder's looks. What is `named` is always listed.
    """
    walk = _Walk(root)
    walk.run("")
    listing = walk.listing
    top, doubtful = top_of(root), walk.doubtful_folders
    with suppress(UsageError):
        if doubtful:
            files = git.versioned_files(root, doubtful) if top else dict(_untracked(root, doubtful))
            _add_source_among(listing, root, doubtful, files)
        if top:
            _add_what_is_not_checked_out(listing, root, top, walk.empty_folders)
    for path in sorted(named):
        if not os.path.isdir(root / path):
            listing.files.append(path)
            listing.borrowed.discard(path)
        elif path and (path in walk.doubtful_folders or listing.would_skip(path + "/")):
            walk.run(path + "/")
    listing.files = sorted(set(listing.files))
    return listing


def _add_source_among(
    listing: Listing, root: Path, doubtful: list[str], is_tracked: dict[str, bool]
) -> None:
    """List the folders with Python that is tracked, or is new and outside what a tool made."""
    listing.skipped.difference_update(doubtful)
    python = [p for p in is_tracked if p.endswith(PYTHON_SUFFIXES) and not listing.would_skip(p)]
    tracked = _folders_of([path for path in python if is_tracked[path]])
    inside = tuple(folder + "/" for folder in doubtful)
    listing.skipped.update(
        folder
        for folder in _folders_of(python) - tracked
        if (folder + "/").startswith(inside) and _is_product(root / folder)
    )
    wanted = _folders_of([path for path in python if not listing.would_skip(path)])
    listing.skipped.update(set(doubtful) - wanted)
    listing.files += [
        path for path in is_tracked if not listing.would_skip(path) and os.path.isfile(root / path)
    ]


def _folders_of(paths: list[str]) -> set[str]:
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents}


def _untracked(root: Path, folders: list[str]) -> Iterator[tuple[str, bool]]:
    """Stands in for `git.versioned_files` outside git."""
    for start in folders:
        for folder, inner, names in os.walk(root / start):
            if ".git" in inner or _is_never_source(Path(folder).name) or _is_product(Path(folder)):
                inner.clear()
            else:
                paths = (Path(folder, name).relative_to(root).as_posix() for name in names)
                yield from ((path, False) for path in paths if is_encodable(path))


def _is_product(folder: Path) -> bool:
    """Whether a tool made this part of a folder that looks unwanted."""
    if folder.name in _SELDOM_SOURCE:
        return True
    if folder.parent.name in _BUILD_FOLDERS and _PRODUCT_NAME.match(folder.name):
        return True
    if folder.name in _ENVIRONMENT_FOLDERS and os.path.exists(folder.parent / "pyvenv.cfg"):
        return True
    with suppress(OSError):
        names = os.listdir(folder)
        return any(name in _MARKS_OF_PRODUCT or name.endswith(".dist-info") for name in names)
    return False


def _add_what_is_not_checked_out(listing: Listing, root: Path, top: Path, empty: set[str]) -> None:
    is_sparse = os.path.exists(git_folder(top) / "info" / "sparse-checkout")
    if is_sparse:
        listing.sparse = {
            path: content_id
            for path, content_id in git.sparse_files(root).items()
            if not os.path.lexists(root / path) and not listing.would_skip(path)
        }
    if (empty or is_sparse) and os.path.exists(top / ".gitmodules"):
        listing.uninitialised = [
            folder
            for folder in git.staged_tree(root).submodules
            if folder in empty or (is_sparse and not os.path.lexists(root / folder))
        ]
    listing.files += [*listing.sparse, *(f"{at}/{UNLISTED}" for at in listing.uninitialised)]


def read_file(path: str | Path) -> bytes:
    """A regular file's content. Never waits on a pipe; raises OSError with the cause."""
    flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "not a regular file")
    check_size(os.fspath(path), status.st_size)
    with open(os.open(path, flags), "rb", buffering=0) as file:
        return file.readall()


def check_size(path: str, size: int) -> None:
    """Raise OSError for a file that is too big to read."""
    limit = MAX_NOTEBOOK_SIZE if path.endswith(NOTEBOOK_SUFFIX) else MAX_FILE_SIZE
    if size > limit:
        raise OSError(errno.EFBIG, f"larger than {limit // 1_000_000} MB")


class _Walk:
    def __init__(self, root: Path) -> None:
        self.listing = Listing()
        self.doubtful_folders: list[str] = []  # skipped by their looks, which source overrules
        self.empty_folders: set[str] = set()
        self._root = os.path.join(root, "")
        self._start = ""
        # A folder's prefix, whether it is borrowed, and the real paths of the links that led to it.
        self._pending: list[tuple[str, bool, tuple[str, ...]]] = []

    def run(self, start: str) -> None:
        self._start = start
        self._pending.append((start, False, ()))
        while self._pending:
            self._visit(*self._pending.pop())

    def _visit(self, prefix: str, is_borrowed: bool, links: tuple[str, ...]) -> None:
        listing, folder = self.listing, prefix.rstrip("/")
        try:
            with os.scandir(self._root + prefix) as found:
                entries = {entry.name: entry for entry in found if not entry.name.endswith(_MEDIA)}
        except OSError as error:
            listing.unread[folder or "."] = str(error.strerror)
            listing.files.append(prefix + UNLISTED)
            return
        if not entries:
            self.empty_folders.add(folder)
        if prefix != self._start:
            checkout = _checkout_kind(entries)
            if checkout == "worktrees" or _looks_unwanted(self._root + folder, entries):
                listing.skipped.add(folder)
                if not (is_borrowed or checkout or "conda-meta" in entries):
                    self._doubt(folder, entries)
                return
            if ".git" in entries:
                listing.repositories.append(prefix)
            is_borrowed = is_borrowed or checkout == "modules"
        for name, entry in entries.items():
            path = prefix + name
            if not name.isascii() and not is_encodable(name):
                shown = os.fsencode(path).decode(errors="replace")
                if name.endswith(CODE_SUFFIXES) or os.path.isdir(entry):
                    listing.unread[shown] = "its name is not valid text"
            elif _is_never_source(name):
                listing.skipped.add(path)
            elif entry.is_dir(follow_symlinks=False):
                self._pending.append((path + "/", is_borrowed, links))
            elif entry.is_symlink() and os.path.isdir(entry):
                self._follow(path, links)
            else:
                listing.files.append(path)
                if is_borrowed or (entry.is_symlink() and os.path.isfile(entry)):
                    listing.borrowed.add(path)

    def _doubt(self, folder: str, names: Collection[str]) -> None:
        """What an environment itself holds is no source, even if git tracks it."""
        self.doubtful_folders.append(folder)
        if "pyvenv.cfg" in names:
            self.listing.skipped.update(f"{folder}/{name}" for name in _ENVIRONMENT_FOLDERS)

    def _follow(self, path: str, links: tuple[str, ...]) -> None:
        """Imports and templates may be found through a linked folder. Any other may be data."""
        target = os.path.realpath(self._root + path)
        above = (*links, os.path.realpath(os.path.dirname(self._root + path)))
        if any(Path(folder).is_relative_to(target) for folder in above):
            self.listing.loops.append(path)
            return
        try:
            holds_python = any(name.endswith(PYTHON_SUFFIXES) for name in os.listdir(target))
        except OSError:
            return
        if holds_python or "templates" in path.split("/"):
            self._pending.append((path + "/", True, above))


def is_python(path: str, first_line: str) -> bool:
    """Whether a file is a module, a notebook, or a script that Python runs."""
    is_run_by_python = "python" in first_line or "uv run" in first_line
    return path.endswith(CODE_SUFFIXES) or (first_line.startswith("#!") and is_run_by_python)


def is_encodable(name: str) -> bool:
    """Whether a file's name decoded cleanly."""
    return not any("\ud800" <= character <= "\udfff" for character in name)


def _is_never_source(name: str) -> bool:
    return name in _NEVER_SOURCE or name.endswith((".egg-info", ".dist-info"))


def _looks_unwanted(folder: str, names: Collection[str]) -> bool:
    is_marked = "__init__.py" not in names and any(mark in names for mark in _MARKS_OF_NON_SOURCE)
    is_named = os.path.basename(folder) in _SELDOM_SOURCE
    return is_marked or is_named or _is_build_output(folder, names)


def _is_build_output(folder: str, names: Collection[str]) -> bool:
    """By its looks, which source inside it overrules."""
    parent, name = os.path.split(folder)
    if name not in _BUILD_FOLDERS or "__init__.py" in names:
        return False
    if os.path.exists(os.path.join(parent, "__init__.py")):
        return False
    if "lib" in names or any(one.startswith(_BUILD_PRODUCTS) for one in names):
        return True
    has_source = any(one.endswith(".py") or one == "pyproject.toml" for one in names)
    return not has_source and is_project(Path(parent))


def _checkout_kind(entries: dict[str, os.DirEntry[str]]) -> str:
    """ "worktrees" for a second checkout of a repository, "modules" for a submodule."""
    if ".git" not in entries:
        return ""
    try:
        parts = read_file(entries[".git"].path).decode(errors="replace").strip().split("/")
    except OSError:
        return ""
    if parts[-2:-1] == ["worktrees"]:
        return "worktrees"
    return "modules" if "modules" in parts else ""
