"""smellscan as others get it: a repository to install from, and the demo to scan."""

import os
import shutil
from pathlib import Path

from support import REPOSITORY, commit_all

_PUBLISHED = (".pre-commit-hooks.yaml", "LICENSE", "README.md", "pyproject.toml")


def publish(folder):
    """A git repository of the working tree, so that tests see uncommitted changes too."""
    for name in ("smellscan", "rules"):
        shutil.copytree(
            REPOSITORY / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in _PUBLISHED:
        shutil.copy(REPOSITORY / name, folder)
    commit_all(folder)
    return folder


def copy_demo(folder):
    """The demo, outside the checkout."""
    return Path(shutil.copytree(REPOSITORY / "fixtures" / "demo", folder / "demo"))


def installing_environment(**variables):
    """Environment variables under which pip installs the pinned versions, and quickly."""
    inherited = os.environ | {"PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""}
    pins = (REPOSITORY / "requirements-dev.txt").as_uri()
    return inherited | {"PIP_CONSTRAINT": pins, "PIP_COMPILE": "false"} | variables
