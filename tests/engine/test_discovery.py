"""Which project a path belongs to, and which of its files draw findings."""

from pathlib import Path

import pytest
from support import commit_all, git, places, run_smellscan, scan_project, write_project

from smellscan import UsageError
from smellscan.engine.sources.listing import list_files
from smellscan.engine.sources.roots import find_root

BROKEN = "def broken(:\n"


def flagged(folder, **options):
    result = scan_project(folder, ["syntax-error"], may_be_empty=True, **options)
    return [path for path, _, _ in places(result)]


@pytest.mark.parametrize(
    "marker", ["pyproject.toml", "setup.py", "setup.cfg", "smellscan.toml", "pixi.toml", "Pipfile"]
)
def test_the_root_is_the_nearest_folder_with_a_marker(tmp_path, marker):
    write_project(tmp_path, {"pyproject.toml": "", f"inner/{marker}": "", "inner/a/b.py": ""})
    assert find_root([tmp_path / "inner/a/b.py"]) == tmp_path / "inner"
    assert find_root([tmp_path / "inner/a", tmp_path / "pyproject.toml"]) == tmp_path


def test_a_setup_module_in_a_package_marks_no_project(tmp_path):
    write_project(tmp_path, {"setup.cfg": "", "app/__init__.py": "", "app/setup.py": ""})
    assert find_root([tmp_path / "app"]) == tmp_path


def test_missing_paths_and_separate_projects_are_refused(tmp_path):
    write_project(tmp_path, {"a/setup.cfg": "", "b/setup.cfg": ""})
    with pytest.raises(UsageError, match="nowhere: no such file"):
        find_root([tmp_path / "nowhere"])
    with pytest.raises(UsageError, match="separate projects"):
        find_root([tmp_path / "a", tmp_path / "b"])


def test_environments_caches_and_build_output_are_not_listed(tmp_path):
    unlisted = [
        "anyname/pyvenv.cfg",
        "anyname/bin/tool.py",
        "conda/conda-meta/history",
        "conda/bin/tool.py",
        "node_modules/gyp/main.py",
        "build/lib/app/main.py",
        "dist/app-1.0/main.py",
        "app.egg-info/PKG-INFO",
        ".tox/py/main.py",
        "data/cat.jpg",
    ]
    listed = ["app/__init__.py", "app/build/steps.py", "env/__init__.py", "setup.cfg"]
    listed += ["tools/build/make.py", "tools/dist/normal/pdf.py"]
    write_project(tmp_path, dict.fromkeys([*unlisted, *listed], ""))
    assert list_files(tmp_path).files == listed


def test_ignore_patterns_agree_with_git(tmp_path):
    names = ["a.py", "keep.py", "gen_x.py", "top.py", "out/a.py", "out/keep.py", "data/keep.py"]
    names += ["data/a.py", "x/deep/a.py", "lib/a.py", "docs/conf.py", "sp ace.py", "#hash.py"]
    files = {folder + name: BROKEN for folder in ("", "sub/", "sub/sub/") for name in names}
    patterns = "gen_*\n/top.py\nout/\n!keep.py\ndata/*\n!data/keep.py\nx/**\nlib\nsp ace.py\n"
    files[".gitignore"] = ("\ufeff" + patterns + "\\#hash.py\n[\n").replace("\n", "\r\n").encode()
    files["sub/.gitignore"] = "!gen_x.py\n/docs\n!lib/\n**/deep/\n"
    write_project(tmp_path, files)
    without_git = flagged(tmp_path)
    git(tmp_path, "init", "--quiet")
    by_git = git(tmp_path, "ls-files", "--others", "--exclude-standard", "--", "*.py").splitlines()
    assert without_git == flagged(tmp_path) == sorted(by_git)
    assert 0 < len(by_git) < len(files) - 10


def test_a_tracked_file_is_not_ignored(tmp_path):
    commit_all(write_project(tmp_path, {"lib/tracked.py": BROKEN}))
    write_project(tmp_path, {".gitignore": "lib/\n", "lib/other.py": BROKEN})
    assert flagged(tmp_path) == ["lib/tracked.py"]


def test_tracked_source_in_a_build_folder_is_checked(tmp_path):
    tracked = ["build/lib/helpers.py", "build/tools/release.py", "ci/build/lib/make.py"]
    files = dict.fromkeys([*tracked, "build/lib/app/copy.py"], BROKEN)
    commit_all(write_project(tmp_path, files | {".gitignore": "/build/lib/app\n"}))
    write_project(tmp_path, dict.fromkeys(["build/tools/new.py", "dist/app-1.0/a.py"], BROKEN))
    assert flagged(tmp_path) == sorted([*tracked, "build/tools/new.py"])
    assert flagged(tmp_path, diff="HEAD") == ["build/tools/new.py"]


@pytest.mark.parametrize("mark", ["pyvenv.cfg", "CACHEDIR.TAG"])
def test_tracked_source_beside_the_mark_of_an_environment_or_cache_is_checked(tmp_path, mark):
    files = dict.fromkeys(["api/views.py", "env/bin/tool.py", "env/lib/python3/os.py"], BROKEN)
    commit_all(write_project(tmp_path, files | {"env/pyvenv.cfg": ""}))
    assert flagged(write_project(tmp_path, {f"api/{mark}": ""})) == ["api/views.py"]


def test_all_of_gits_ignore_rules_hold_in_a_linked_worktree(tmp_path):
    main, linked = tmp_path / "main", tmp_path / "linked"
    commit_all(write_project(main, {"a.py": BROKEN}))
    write_project(tmp_path, {"mine": "mine.py\n", "main/.git/info/exclude": "local/\n"})
    git(main, "config", "core.excludesFile", tmp_path / "mine")
    git(main, "worktree", "add", "--quiet", linked)
    names = ["mine.py", "local/a.py", "new/mine.py", "new/b.py", "clone/c.py", "clone/out.py"]
    write_project(linked, dict.fromkeys(names, BROKEN) | {"clone/.gitignore": "out.py"})
    git(linked / "clone", "init", "--quiet")
    assert flagged(linked) == ["a.py", "clone/c.py", "new/b.py"]
    assert "Left out: 4 ignored by git." in run_smellscan(cwd=linked).stdout


def test_git_attributes_say_what_is_generated(tmp_path):
    marks = "app/sdk/** linguist-generated\napp/sdk/own.py -linguist-generated\n"
    files = dict.fromkeys(["app/sdk/a.py", "app/sdk/own.py"], "# @generated\n" + BROKEN)
    files |= {"app/sdk/b.py": BROKEN, "app/c.py": BROKEN, ".gitattributes": marks}
    commit_all(write_project(tmp_path, files))
    assert flagged(tmp_path / "app") == ["c.py", "sdk/own.py"]
    assert scan_project(tmp_path).left_out == {"generated": 2}


def test_a_project_that_the_repository_around_it_ignores_is_scanned(tmp_path):
    commit_all(write_project(tmp_path, {".gitignore": "scratch/\nlocal_*\n"}))
    write_project(tmp_path, {"scratch/a.py": BROKEN, "own/a.py": BROKEN, "own/local_b.py": BROKEN})
    assert flagged(tmp_path / "scratch") == flagged(tmp_path / "own") == ["a.py"]


def test_a_second_checkout_inside_the_project_is_not_listed(tmp_path):
    commit_all(write_project(tmp_path, {"a.py": BROKEN}))
    git(tmp_path, "worktree", "add", "--quiet", "trees/feature")
    assert list_files(tmp_path).files == ["a.py"]


@pytest.mark.parametrize(
    ("header", "is_scanned"),
    [
        ("# @generated by a tool\n", False),
        ("# Code generated by protoc. DO NOT EDIT.\n", False),
        ("# file generated by setuptools_scm\n", False),
        ('"""\n    Generated by OpenAPI Generator (https://openapi-generator.tech)\n"""\n', False),
        ("# Generated by Django 5.2 on 2025-01-01\n", False),
        ("# Generated by Django 5.2 on 2025-01-01\ndef forwards(apps, editor): ...\n", True),
        ('"""Tokens are generated at login and will be lost on restart."""\n', True),
        ("# Helpers for the reports that are\n# generated from the sales database.\n", True),
        ("# Generated by Some New Agent. Do not modify.\n", True),
        ("# Code generated by Claude. DO NOT EDIT.\n", True),
        ("# Generated by Claude Code\n", True),
        ("# @generated by Lovable\n", True),
        ("# @generated files are skipped by this linter\n", True),
        ('"""Each output starts with:\n\n    Code generated by gen. DO NOT EDIT.\n"""\n', True),
        ('"""Strips:\n\n    # Generated by the protocol buffer compiler.\n"""\n', True),
        ('"""\n@generated by mypy-protobuf.  Do not edit manually!\n"""\n', False),
        ('"""Pets\n\nGenerated by: https://openapi-generator.tech\n"""\n', False),
        ('"""Stores the reports generated by the nightly job."""\n', True),
        ("# Do not edit without asking the owners.\n", True),
    ],
)
def test_generated_files(tmp_path, header, is_scanned):
    write_project(tmp_path, {"a.py": header + "A = 1\n"})
    result = scan_project(tmp_path, ["meta"], may_be_empty=True)
    assert ("a.py" in result.line_counts) == is_scanned
    assert result.left_out == ({} if is_scanned else {"generated": 1})


def test_project_templates_draw_no_findings(tmp_path):
    names = ["{{cookiecutter.name}}/a.py", "kit/{% if cli %}cli{% endif %}.py", "kit/{a}.py"]
    write_project(tmp_path, dict.fromkeys(names, "import {{ name }}\n"))
    findings = scan_project(tmp_path, ["meta"]).findings
    assert [one.location.path for one in findings] == ["kit/{a}.py"]


def test_what_is_named_is_scanned_wherever_it_is(tmp_path):
    names = ["ignored.py", "old/a.py", "x_pb2.py", "build/lib/a.py", "bin/tool"]
    files = dict.fromkeys(names, "#!/usr/bin/env python\n" + BROKEN)
    write_project(
        tmp_path, files | {".gitignore": "ignored.py", "smellscan.toml": "exclude=['old']"}
    )
    assert flagged(tmp_path) == flagged(tmp_path, paths=(tmp_path,)) == []
    for name in names:
        assert flagged(tmp_path, paths=(tmp_path / name,)) == [name]
    assert flagged(tmp_path, paths=(tmp_path / "old",)) == ["old/a.py"]
    assert flagged(tmp_path) == []


def test_a_path_only_chooses_what_is_shown(tmp_path, monkeypatch):
    write_project(tmp_path, {"a/x.py": BROKEN, "ab/x.py": BROKEN, "notes.md": "#"})
    monkeypatch.chdir(tmp_path / "a")
    result = scan_project(tmp_path, ["meta"], paths=(Path(),))
    assert places(result) == [("a/x.py", 1, "syntax-error")]
    assert result.line_counts == {"a/x.py": 1}
    result = scan_project(tmp_path, ["meta"], paths=(Path("../notes.md"),), may_be_empty=True)
    assert result.notices == ("notes.md: not scanned: not a Python file",)
