"""Keeps the tests apart from the machine's own caches, environments and git state."""

import os
import signal

import pytest

pytest.register_assert_rewrite("support")

_INHERITED = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"),
    *("PRE_COMMIT", "GIT_DIR", "GIT_INDEX_FILE"),
)


@pytest.fixture(scope="session", autouse=True)
def isolated_session(tmp_path_factory):
    """One cache for the whole session, so that each library is read once."""
    from smellscan.core.stack import deep_recursion

    cache = os.environ.get("SMELLSCAN_TEST_CACHE") or tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch, deep_recursion():
        patch.setenv("SMELLSCAN_CACHE_DIR", str(cache))
        patch.setenv("SMELLSCAN_TRACEBACK", "1")
        for name in _INHERITED:
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def own_cache(tmp_path_factory, monkeypatch):
    """An empty cache folder, for a test about caching."""
    folder = tmp_path_factory.mktemp("own-cache")
    monkeypatch.setenv("SMELLSCAN_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def sample_rules(own_cache, monkeypatch):
    """Adds the rules of `sample_rules.py` to the catalogue, in this process."""
    from sample_rules import Crash, Edited, Import, Include, Print

    from smellscan.engine.run.catalogue import catalogue

    added = {rule.name: rule for rule in (Crash, Edited, Import, Include, Print)}
    monkeypatch.setattr(catalogue(), "rules", dict(sorted((catalogue().rules | added).items())))


@pytest.fixture(scope="session")
def sample_plugin(tmp_path_factory):
    """The variables under which a command has the rules of `sample_rules.py`."""
    from support import REPOSITORY, install_plugin

    source = (REPOSITORY / "tests/sample_rules.py").read_text("utf-8")
    return install_plugin(tmp_path_factory.mktemp("sample-plugin"), source)


def pytest_sessionstart():
    """A background job starts with Ctrl-C ignored, which the commands under test would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
