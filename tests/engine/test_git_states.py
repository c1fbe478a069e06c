"""What is new during a merge, across a submodule's update, and in partial checkouts."""

import pytest
from support import commit_all, git, places, run_smellscan, scan_project, write_project

FAULT = "import json\n\njson.parse('1')\n"
LOCAL = ("-c", "protocol.file.allow=always")
SHOP = {
    "pyproject.toml": "",
    "shop/__init__.py": "",
    "shop/cart.py": "def total(a):\n    return a\n",
    "tests/test_cart.py": "from shop.cart import total\n\n"
    "def test_total():\n    assert total(1) == 1\n",
}


def found(folder, **request):
    return places(scan_project(folder, **request))


def test_diff_during_a_merge(tmp_path):
    start = commit_all(write_project(tmp_path, SHOP))
    commit_all(write_project(tmp_path, {"theirs.py": FAULT}))
    git(tmp_path, "switch", "--create", "feature", start)
    commit_all(write_project(tmp_path, {"ours.py": FAULT}))
    git(tmp_path, "merge", "--no-commit", "main")
    assert found(tmp_path, diff="main") == [("ours.py", 3, "unknown-member")]


@pytest.fixture
def with_submodule(tmp_path):
    commit_all(write_project(tmp_path / "library", {"tools.py": "def a(): ...\n"}))
    project = write_project(tmp_path / "project", SHOP)
    commit_all(project)
    git(project, *LOCAL, "submodule", "add", tmp_path / "library", "shop/vendor")
    uses = (
        "from shop import vendor\nfrom shop.vendor.tools import a, old\n\nprint(a, old, vendor)\n"
    )
    commit_all(write_project(project, {"use.py": uses}))
    return project


def test_a_submodule_bump_answers_for_what_it_breaks(with_submodule):
    project = with_submodule
    commit_all(write_project(project / "shop/vendor", {"tools.py": FAULT}))
    assert found(project, staged=True) == []
    git(project, "add", "--all")
    for request in ({"diff": "HEAD"}, {"staged": True}):
        (finding,) = scan_project(project, **request).findings
        assert finding.location.path == "use.py" and "`a`" in finding.message


def test_a_submodule_that_is_not_initialised_is_unknown(with_submodule, tmp_path):
    git(tmp_path, "clone", with_submodule, "clone")
    clone = write_project(tmp_path / "clone", {"new.py": "import shop.nowhere\n"})
    for request in ({}, {"diff": "HEAD~"}):
        result = scan_project(clone, **request)
        assert places(result) == [("new.py", 1, "unknown-module")]
        assert "not initialised" in result.notices[0]


@pytest.mark.parametrize("kept", ["shop", "tests"])
@pytest.mark.parametrize("options", [[], ["--filter=blob:none"]])
def test_a_sparse_checkout_draws_no_false_findings(tmp_path, kept, options):
    commit_all(write_project(tmp_path / "origin", SHOP))
    git(tmp_path / "origin", "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--sparse", *options, (tmp_path / "origin").as_uri(), "clone")
    git(tmp_path / "clone", "sparse-checkout", "set", kept)
    for request in ({}, {"diff": "HEAD"}, {"staged": True}):
        assert found(tmp_path / "clone", **request) == []


def test_a_change_answers_for_what_it_breaks_outside_a_sparse_checkout(tmp_path):
    commit_all(write_project(tmp_path, SHOP))
    git(tmp_path, "sparse-checkout", "set", "shop")
    write_project(tmp_path, {"shop/cart.py": "def total(a, b):\n    return a + b\n"})
    assert found(tmp_path, diff="HEAD") == [("tests/test_cart.py", 4, "bad-call")]
    assert scan_project(tmp_path).left_out == {"outside the sparse checkout": 1}


def test_baseline_without_a_path_means_the_current_folder(tmp_path):
    write_project(tmp_path, {"pyproject.toml": "", "a/one.py": FAULT, "b/two.py": FAULT})
    assert run_smellscan("baseline", cwd=tmp_path / "a").returncode == 0
    assert found(tmp_path) == [("b/two.py", 3, "unknown-member")]
