"""Chooses the commits that a change is compared with. What any of them has is not new."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from smellscan.core.errors import UsageError
from smellscan.core.patterns import regex
from smellscan.engine.sources import git
from smellscan.environment.disk import read_text

_DEEPEN = "this clone is shallow: run `git fetch --unshallow`, or in CI set `fetch-depth: 0`"
# How the reflog words the making of a commit, and a step that leaves commits behind.
_MAKES = regex(
    r"^(?:commit|cherry-pick|revert|am)\b(?!: fast-forward$)|: Merge made by "
    r"|\((?:pick|reword|edit|squash|fixup|continue|merge)\): "
)
_REWRITES = regex(r"^(?:commit \(amend\)|reset): |^(?:rebase|pull).* \(start\): ")


def parents(root: Path) -> list[str]:
    """Those of the commit that is being made."""
    head = git.commit_of(root, "HEAD")
    return [*([head] if head else []), *_being_merged(root)]


def merge_bases(root: Path, revision: str, tip: str | None = None) -> list[str]:
    """Where a revision parted from `tip`, or from the commit that is being made."""
    is_shallow = git.lines(root, "rev-parse", "--is-shallow-repository") == ["true"]
    commit = git.commit_of(root, revision)
    if commit is None:
        advice = _DEEPEN if is_shallow else "check its spelling, or fetch it with `git fetch`"
        raise UsageError(f"--diff: git knows no revision {revision!r}; {advice}")
    with suppress(UsageError):
        return git.lines(root, "merge-base", "--all", commit, *([tip] if tip else parents(root)))
    advice = _DEEPEN if is_shallow else "choose a revision that this branch grew from"
    raise UsageError(f"--diff: {revision!r} and {tip or 'HEAD'} have no common ancestor; {advice}")


def already_pushed(root: Path, tip: str, remote: str, replaced: str) -> list[str]:
    """The latest commits below `tip` that a remote has, on the branch `replaced` or another."""
    listed = git.lines(
        root, "rev-list", "--boundary", tip, "--not", replaced, f"--remotes={remote}"
    )
    return _latest(root, [line[1:] for line in listed if line.startswith("-")]) if listed else [tip]


def checkouts(root: Path) -> list[Path]:
    """The top folders of a repository's main checkout and linked worktrees."""
    with suppress(UsageError):
        listed = git.lines(root, "worktree", "list", "--porcelain")
        return [Path(line[9:]).resolve() for line in listed if line.startswith("worktree ")]
    return []


def reflog(root: Path) -> list[str]:
    """Where a checkout's HEAD has been, latest first: the commit, the time, and what moved it."""
    with suppress(UsageError):
        shape = ("--no-show-signature", "--date=unix", "--format=%H %gd %gs")
        return git.lines(root, "log", "--walk-reflogs", *shape, "HEAD", "--")
    return []


def work_since(log: Sequence[str], mark: str) -> tuple[set[str], set[str]]:
    """The commits that were made after an entry of a reflog, and those that were rewritten."""
    made, rewritten = set(), set()
    for at, entry in enumerate(log[: log.index(mark)] if mark in log else log):
        commit, _, action = entry.split(" ", 2)
        if _MAKES.search(action):
            made.add(commit)
        if _REWRITES.search(action) and at + 1 < len(log):
            rewritten.add(log[at + 1].partition(" ")[0])
    return made, rewritten


def foundations(root: Path, own: Collection[str], rewritten: Iterable[str]) -> list[str]:
    """The latest commits of others that the checkout builds on, or did until it rewrote them."""
    pending = [*parents(root), *rewritten]
    seen = set(pending)
    for commit in pending:
        if commit in own:
            above = set(git.lines(root, "rev-parse", commit + "^@")) - seen
            pending += above
            seen |= above
    return _latest(root, seen.difference(own))


def _latest(root: Path, commits: Collection[str]) -> list[str]:
    if len(commits) < 2:
        return list(commits)
    return git.lines(root, "merge-base", "--independent", *sorted(commits))


def _being_merged(root: Path) -> list[str]:
    """Git runs `pre-merge-commit` before it writes MERGE_HEAD, but names each in a variable."""
    names = [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]
    with suppress(UsageError):
        names += read_text(
            root / git.lines(root, "rev-parse", "--git-path", "MERGE_HEAD")[0]
        ).split()
    return sorted({commit for name in names if (commit := git.commit_of(root, name))})
