"""Asks git about the repository.

Only commands that read objects and the index are used. Anything that looks at the working tree's
content would run the filters that a scanned repository's own configuration names.
"""

import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from smellscan.core.errors import UsageError

_HARMLESS = ("--no-pager", "-c", "core.fsmonitor=false", "-c", "core.untrackedCache=false")
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "",  # a partial clone would fetch, through commands that it may choose
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_FILE_MODES = (b"100644", b"100755")
_DEEPEN = "this clone is shallow: run `git fetch --unshallow`, or in CI set `fetch-depth: 0`"


def head_commit(root: Path) -> str | None:
    """The commit that is checked out; None outside git, or before the first commit."""
    try:
        return _commit(root, "HEAD")
    except UsageError:
        return None


def base_commits(root: Path, revision: str | None) -> list[str]:
    """The merge base with a revision; without one, the parents of the commit that is being made.

    The parent of a first commit is "".
    """
    if revision is not None:
        return [_merge_base(root, revision)]
    merged = _commit(root, "MERGE_HEAD")
    return [head_commit(root) or "", *([merged] if merged else [])]


def _merge_base(root: Path, revision: str) -> str:
    """Where HEAD and a revision parted. Raises UsageError with what to do."""
    is_shallow = _output(root, "rev-parse", "--is-shallow-repository").strip() == b"true"
    commit = None if revision.startswith("-") else _commit(root, revision)
    if commit is None:
        advice = _DEEPEN if is_shallow else "check its spelling, or fetch it with `git fetch`"
        raise UsageError(f"--diff: git knows no revision {revision!r}; {advice}")
    found = _run(root, "merge-base", commit, "HEAD").stdout.decode().strip()
    if not found:
        advice = _DEEPEN if is_shallow else "choose a revision that this branch grew from"
        raise UsageError(f"--diff: {revision!r} and HEAD have no common ancestor; {advice}")
    return found


def has_staged_changes(root: Path) -> bool:
    """Whether the index differs from HEAD, anywhere in the repository."""
    try:
        if _commit(root, "HEAD") is None:
            return bool(_output(root, "ls-files", "-z", "--", ":/"))
        arguments = ("diff-index", "--cached", "--raw", "--no-renames", "--no-ext-diff", "HEAD")
        return bool(_output(root, *arguments, "--ita-invisible-in-index", "--"))
    except UsageError:
        return False


def committed_files(root: Path, commit: str) -> dict[str, str]:
    """The content id of each regular file below `root` in a commit."""
    return _files(_output(root, "ls-tree", "-r", "-z", commit, "--", "."), id_column=2)


def staged_files(root: Path) -> dict[str, str]:
    """The content id of each regular file below `root` in the index."""
    return _files(_output(root, "ls-files", "--stage", "-z"), id_column=1)


def ignored_paths(root: Path) -> list[str]:
    """What git ignores below `root`. A folder that it ignores whole ends with a slash."""
    return _names(root, "--others", "--ignored", "--exclude-standard", "--directory")


def versioned_files(root: Path, folders: Sequence[str]) -> list[str]:
    """The files that git tracks or would add, in those of some folders where it tracks Python."""
    scope = ["--", *(f":(literal){folder}" for folder in folders)]
    python = [path for path in _names(root, *scope) if path.endswith(".py")]
    kept = tuple(f"{at}/" for at in folders if any(path.startswith(f"{at}/") for path in python))
    files = _names(root, "--cached", "--others", "--exclude-standard", *scope) if kept else []
    return [path for path in files if path.startswith(kept)]


def sparse_files(root: Path) -> set[str]:
    """The tracked files that a sparse checkout leaves off the disk."""
    return {entry[2:] for entry in _names(root, "-t") if entry.startswith("S ")}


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
    """Stored contents, by id."""
    wanted = sorted(set(ids))
    if not wanted:
        return {}
    output = _run(root, "cat-file", "--batch", feed="\n".join([*wanted, ""]).encode()).stdout
    contents, position = {}, 0
    for one in wanted:
        end = output.find(b"\n", position)
        header = output[position:end].split()
        if end < 0 or len(header) != 3:
            raise UsageError(
                "git lacks the content of an earlier file; if this is a partial clone, "
                "clone again without `--filter`"
            )
        contents[one] = output[end + 1 : end + 1 + int(header[2])]
        position = end + 2 + int(header[2])
    return contents


def _names(root: Path, *options: str) -> list[str]:
    output = _output(root, "ls-files", "-z", *options)
    return [name.decode(errors="replace") for name in output.split(b"\0") if name]


def _commit(root: Path, revision: str) -> str | None:
    done = _run(root, "rev-parse", "--verify", "--quiet", revision + "^{commit}")
    return done.stdout.decode().strip() if done.returncode == 0 else None


def _files(listing: bytes, *, id_column: int) -> dict[str, str]:
    files = {}
    for entry in listing.split(b"\0"):
        header, _, name = entry.partition(b"\t")
        if header.startswith(_FILE_MODES):
            path = name.decode(errors="replace")
            if path.encode() == name:
                files[path] = header.split()[id_column].decode()
    return files


def _output(root: Path, *arguments: str) -> bytes:
    done = _run(root, *arguments)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        if "not a git repository" in cause:
            raise UsageError(f"{root} is not in a git repository, so there is nothing to compare")
        raise UsageError(f"git {arguments[0]} failed: {cause.removeprefix('fatal: ')}")
    return done.stdout


def _run(root: Path, *arguments: str, feed: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    # In a git hook these describe the folder that the hook started in, which may not be `root`.
    inherited = {
        name: os.path.abspath(value) if name == "GIT_INDEX_FILE" else value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_PREFIX")
    }
    command = ["git", "-C", os.fspath(root), *_HARMLESS, *arguments]
    try:
        return subprocess.run(
            command, input=feed, capture_output=True, env=inherited | _ENVIRONMENT
        )
    except (OSError, ValueError) as error:
        raise UsageError(f"git could not be run: {error}") from None
