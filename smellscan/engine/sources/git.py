"""Asks git about the repository.

Only commands that read objects, refs and the index are used. Anything that looks at the working
tree's content would run the filters that a scanned repository's own configuration names.
"""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from smellscan.core.errors import UsageError
from smellscan.engine.sources.roots import path_from, top_of

_HARMLESS = ("--no-pager", "-c", "core.fsmonitor=false", "-c", "core.untrackedCache=false")
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "",  # a partial clone would fetch, through commands that it may choose
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_FILE_MODES = (b"100644", b"100755")
_SUBMODULE_MODE = b"160000"


class Tree(NamedTuple):
    """What a commit or the index holds below a folder."""

    files: dict[str, str]  # the content id of each regular file
    submodules: dict[str, str]  # the commit of each


def committed_tree(root: Path, commit: str) -> Tree:
    """What a commit holds, also if the folder had another name then."""
    entries = _entries(root, "ls-tree", "-r", "-z", commit, "--", ".")
    if not entries and (former := _former_folder(root, commit)) is not None:
        entries = _entries(root, "ls-tree", "-r", "-z", "--full-tree", f"{commit}:{former}")
    return _tree(entries, id_column=2)


def _former_folder(root: Path, commit: str) -> str | None:
    """For a folder that a commit lacks, the one most of whose Python has moved into it."""
    top = top_of(root) or root
    if top == root or _run(root, "cat-file", "-e", f"{commit}:./").returncode == 0:
        return None
    held: Counter[str] = Counter()
    moved: Counter[str] = Counter()
    sparse = sparse_files(top)
    for name in map(os.fsdecode, _entries(top, "ls-tree", "-r", "-z", "--name-only", commit)):
        if name.endswith(".py"):
            is_gone = name not in sparse and not os.path.lexists(top / name)
            for folder in PurePosixPath(name).parents:
                prefix = f"{folder}/".removeprefix("./")
                held[prefix] += 1
                moved[prefix] += is_gone and os.path.lexists(root / name.removeprefix(prefix))
    return next((at for at, count in moved.most_common() if 2 * count > held[at]), None)


def staged_tree(root: Path) -> Tree:
    """What the index holds."""
    return _tree(_entries(root, "ls-files", "--stage", "-z"), id_column=1)


def sparse_files(root: Path) -> dict[str, str]:
    """The content id of each file that a sparse checkout need not have on disk."""
    entries = _entries(root, "ls-files", "--stage", "-t", "-z")
    return _tree((entry[2:] for entry in entries if entry.startswith(b"S ")), id_column=1).files


def commit_of(root: Path, revision: str) -> str | None:
    """The commit that a revision names; None outside git, or if there is none."""
    with suppress(UsageError):
        if not revision.startswith("-"):
            return lines(root, "rev-parse", "--verify", "--quiet", revision + "^{commit}")[0]
    return None


def staged_paths(root: Path) -> set[str]:
    """Where the index differs from HEAD, by paths from the repository's top."""
    options = ["ls-files", "-z", "--full-name", "--", ":/"]
    if commit_of(root, "HEAD"):
        options = ["diff-index", "--cached", "--name-only", "-z", "--no-renames", "--no-ext-diff"]
        options += ["--ita-invisible-in-index", "HEAD", "--"]
    with suppress(UsageError):
        return set(map(os.fsdecode, _entries(root, *options)))
    return set()


def content_at(root: Path, commit: str, path: Path) -> bytes | None:
    """A file as a commit holds it, if it does."""
    former = _former_folder(root, commit) if path.is_relative_to(root) else None
    folder = "./" if former is None else former
    name = f"{commit}:{folder}{path_from(root, path)}"
    done = _run(root, "cat-file", "--batch", "--follow-symlinks", feed=os.fsencode(name) + b"\n")
    header, _, content = done.stdout.partition(b"\n")
    return content[:-1] if header.split()[1:2] == [b"blob"] else None


def would_track(root: Path, path: Path) -> bool:
    """Whether a file is in the repository, and not ignored."""
    return _run(root, "check-ignore", "--quiet", "--", os.fspath(path)).returncode == 1


def ignored_paths(root: Path) -> list[str]:
    """What git ignores below `root`. A folder that it ignores whole ends with a slash."""
    return _names(root, "--others", "--ignored", "--exclude-standard", "--directory")


def versioned_files(root: Path, folders: Sequence[str]) -> dict[str, bool]:
    """The files in some folders that git tracks (true) or would add (false)."""
    scope = ["--", *(f":(literal){folder}" for folder in folders)]
    tagged = _names(root, "-t", "--cached", "--others", "--exclude-standard", *scope)
    return {entry[2:]: not entry.startswith("?") for entry in tagged}


def generated_marks(root: Path, paths: Iterable[str]) -> dict[str, bool]:
    """What `linguist-generated` says of the files that have it."""
    feed = b"".join(os.fsencode(path) + b"\0" for path in paths)
    output = _run(root, "check-attr", "--stdin", "-z", "linguist-generated", feed=feed).stdout
    fields = output.decode(errors="replace").split("\0")
    return {
        path: value not in ("unset", "false")
        for path, value in zip(fields[::3], fields[2::3], strict=False)
        if value != "unspecified"
    }


def untracked_files(root: Path) -> set[str]:
    """The files below `root` that git neither tracks nor ignores."""
    return set(_names(root, "--others", "--exclude-standard"))


def read_objects(root: Path, ids: Iterable[str]) -> dict[str, bytes]:
    """Stored contents, by id. A partial clone may lack some."""
    wanted = sorted(set(ids))
    if not wanted:
        return {}
    output = _run(root, "cat-file", "--batch", feed="\n".join([*wanted, ""]).encode()).stdout
    contents, position = {}, 0
    while (end := output.find(b"\n", position)) >= 0:
        name, *kind_and_size = output[position:end].decode().split()
        position = end + 1
        if len(kind_and_size) == 2:
            contents[name] = output[position : position + int(kind_and_size[1])]
            position += len(contents[name]) + 1
    return contents


def lines(root: Path, *arguments: str) -> list[str]:
    """What a command prints. Raises UsageError if it fails."""
    return [os.fsdecode(line) for line in _output(root, *arguments).splitlines()]


def _names(root: Path, *options: str) -> list[str]:
    return [name.decode(errors="replace") for name in _entries(root, "ls-files", "-z", *options)]


def _entries(root: Path, *arguments: str) -> list[bytes]:
    return [entry for entry in _output(root, *arguments).split(b"\0") if entry]


def _tree(entries: Iterable[bytes], *, id_column: int) -> Tree:
    tree = Tree({}, {})
    for entry in entries:
        header, _, name = entry.partition(b"\t")
        path = name.decode(errors="replace")
        if header.startswith((*_FILE_MODES, _SUBMODULE_MODE)) and path.encode() == name:
            ids = tree.files if header.startswith(_FILE_MODES) else tree.submodules
            ids[path] = header.split()[id_column].decode()
    return tree


def _output(root: Path, *arguments: str) -> bytes:
    done = _run(root, *arguments)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        if "not a git repository" in cause:
            raise UsageError(f"{root} is not in a git repository, so there is nothing to compare")
        raise UsageError(f"git {arguments[0]} failed: {cause.removeprefix('fatal: ')}")
    return done.stdout


def _program() -> str:
    """Given a bare name, Windows looks in the current folder first, which may be the project."""
    if sys.platform != "win32":
        return "git"
    paths = (os.path.join(folder, "git.exe") for folder in os.get_exec_path())
    found = next((path for path in paths if os.path.isabs(path) and os.path.isfile(path)), None)
    if found is None:
        raise UsageError("git could not be run: it is not on PATH")
    return found


def _run(root: Path, *arguments: str, feed: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    # In a git hook these describe the folder that the hook started in, which may not be `root`.
    inherited = {
        name: os.path.abspath(value) if name == "GIT_INDEX_FILE" else value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX")
    }
    command = [_program(), "-C", os.fspath(root), *_HARMLESS, *arguments]
    try:
        return subprocess.run(
            command, input=feed, capture_output=True, env=inherited | _ENVIRONMENT
        )
    except (OSError, ValueError) as error:
        raise UsageError(f"git could not be run: {error}") from None
