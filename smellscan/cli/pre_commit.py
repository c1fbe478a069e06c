"""Under pre-commit, only what the commit or the push brings may block it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from smellscan.core.errors import UsageError
from smellscan.engine.sources import git, history


def what_to_scan(root: Path, listed: Sequence[Path]) -> dict[str, Any]:
    """The fields of the request. `listed` are some of the files that pre-commit chose."""
    since, remote = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_REMOTE_NAME")
    # The first push of a history has no range, only a branch.
    if tip := os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get("PRE_COMMIT_LOCAL_BRANCH"):
        commit = git.commit_of(root, tip)
        if commit is None:
            raise UsageError(f"git knows no commit {tip!r}")
        if since and remote:
            bases = history.already_pushed(root, commit, remote, since)
        else:
            bases = history.merge_bases(root, since, commit) if since else []
        return {"commit": commit, "bases": tuple(bases)}
    if since:
        return {"diff": since}
    if "GIT_INDEX_FILE" in os.environ:  # git sets it for the hooks of a commit or a merge
        return {"staged": True}
    # Run by hand. A listed file that is not staged is the only sign of `--all-files`.
    staged = git.staged_paths(root)
    if staged and staged.issuperset(path.as_posix() for path in listed):
        return {"staged": True}
    return {"may_be_empty": True}


def on_disk(root: Path, request: dict[str, Any]) -> dict[str, Any] | None:
    """The same change in the working tree, where fixes go. None if that cannot stand for it."""
    if request.get("staged"):
        return request | {"staged": False, "bases": tuple(history.parents(root))}
    is_checked_out = request["commit"] == git.commit_of(root, "HEAD")
    is_push = "PRE_COMMIT_REMOTE_NAME" in os.environ
    return request | {"commit": None} if is_checked_out and not is_push else None
