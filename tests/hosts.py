"""Finds the real programs that integration tests drive."""

import os
import shutil

import pytest

_OTHER_NAMES = {"chromium": ("chromium-browser", "google-chrome")}


def require(program):
    """The path of a program on PATH. Without it a test is skipped, but fails in CI."""
    for name in (program, *_OTHER_NAMES.get(program, ())):
        if path := shutil.which(name):
            return path
    return missing(f"{program} is not on PATH")


def bound_by_permissions():
    """What to put before a command so that file modes apply to it, as they don't to root."""
    if os.geteuid():
        return []
    return [require("setpriv"), "--inh-caps=-all", "--bounding-set=-dac_override,-dac_read_search"]


def missing(reason):
    """Skip a test for want of something that `.ci/run` installs."""
    if os.environ.get("CI"):
        pytest.fail(f"{reason}, and CI must run every test", pytrace=False)
    pytest.skip(reason)
