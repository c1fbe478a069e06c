"""Sub-projects with their own environments and settings, through the installed command and git."""

import json
import shutil

import monorepo
import pytest
from monorepo import MONEY, RENAMED, USERS, manifest, package
from support import (
    commit_all,
    git,
    make_environment,
    make_scanner,
    places,
    run_smellscan,
    site_packages,
    write_project,
)

from smellscan.engine.request import Request
from smellscan.engine.run import reading
from smellscan.engine.run.incremental import Analysis

FAULT = "import json\n\njson.parse('1')\n"
CLIENT = "services/new/app/client.py"
BASELINE = ".smellscan-baseline.json"


@pytest.fixture
def top(tmp_path):
    return monorepo.write(tmp_path / "top")


def report(folder, *options, env=None):
    done = run_smellscan("--format", "json", "--jobs", "1", *options, cwd=folder, env=env)
    assert done.returncode < 2, done.stderr
    return json.loads(done.stdout)


def found(folder, *options, env=None):
    findings = report(folder, *options, env=env)["findings"]
    return [(finding["location"]["path"], finding["rule"]) for finding in findings]


def paths(folder, *options, env=None):
    return [path for path, _ in found(folder, *options, env=env)]


def assert_same_inside(top, folder):
    def summed_up(root, prefix):
        return [
            (prefix + at["path"], at["line"], finding["level"], finding["message"])
            for finding in report(root)["findings"]
            if (prefix + (at := finding["location"])["path"]).startswith(folder)
        ]

    assert summed_up(top, "") == summed_up(top / folder, folder + "/")


def test_each_has_its_own_environment_and_the_reports_name_them(top):
    document = report(top)
    assert [finding["location"]["path"] for finding in document["findings"]] == [CLIENT]
    assert document["files"] == 8 and not document["left_out"]
    assert [
        (sub["path"], sub["environment"].partition(" in ")[2], sub["settings"])
        for sub in document["sub_projects"]
    ] == [("services/new", "services/new/.venv", ""), ("services/old", "services/old/.venv", "")]
    done = run_smellscan("--stats", cwd=top)
    assert "Environments: " in done.stdout and "services/old/.venv" in done.stdout
    [result] = json.loads(run_smellscan("--format", "sarif", cwd=top).stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == CLIENT
    graph = json.loads(run_smellscan("graph", cwd=top).stdout)
    assert json.dumps(graph["edges"]).count("shared.money") == 2


def test_an_active_environment_yields_to_a_sub_projects_own_and_the_option_does_not(top):
    older = top / "services/old/.venv"
    assert paths(top, env={"VIRTUAL_ENV": older}) == [CLIENT]
    assert found(top, "--python", older) == [(CLIENT, "unchecked-code")]
    write_project(top, {"services/new/smellscan.toml": "python = '../old/.venv'"})
    assert found(top) == [(CLIENT, "unchecked-code")]


def test_an_environment_that_a_tool_keeps_elsewhere_is_a_sub_projects_own(top, tmp_path):
    (top / "services/new/.venv").rename(tmp_path / "kept")
    write_project(top, {"services/new/.pdm-python": str(tmp_path / "kept/bin/python")})
    assert found(top) == [(CLIENT, "unknown-member")]


def test_the_lists_of_one_environment_say_nothing_about_another(top):
    files = {
        "pyproject.toml": manifest("top", "acme==7"),
        "services/old/requirements.txt": "quillbase\n",
        "services/old/app/main.py": "import quillbase\n",
        "services/new/app/main.py": "import quillbase\n",
    }
    assert found(write_project(top, files)) == [
        (CLIENT, "unknown-member"),
        (USERS[0], "unknown-module"),
        (USERS[1], "unchecked-code"),
    ]
    assert_same_inside(top, "services/new")
    assert_same_inside(top, "services/old")


@pytest.mark.parametrize("install", ["editable", "copy", "declared", "namespace"])
def test_a_change_to_a_shared_package_reports_the_services_that_it_breaks(top, install):
    for name in ("old", "new"):
        site = site_packages(top / "services" / name / ".venv")
        if install in ("copy", "declared"):
            (site / "shared.pth").unlink()
            shutil.rmtree(site / "shared-1.dist-info")
        if install == "copy":
            files = {path[4:]: text for path, text in monorepo.SHARED_FILES.items()}
            origin = json.dumps({"url": (top / "libs/shared").as_uri(), "dir_info": {}})
            write_project(site, package("shared", 1, files))
            write_project(site, {"shared-1.dist-info/direct_url.json": origin})
    if install == "namespace":
        commit_all(write_project(top, {"libs/shared/src/shared/__init__.py": None}))
    assert paths(top, "--diff", "HEAD") == []
    write_project(top, {MONEY: RENAMED})
    assert paths(top, "--diff", "HEAD") == USERS
    git(top, "add", "--all")
    write_project(top, {MONEY: monorepo.SHARED_FILES["src/shared/money.py"]})
    assert paths(top, env={"PRE_COMMIT": "1", "GIT_INDEX_FILE": ".git/index"}) == USERS


@pytest.mark.parametrize("is_shared", [False, True])
def test_packages_of_one_name_are_not_confused(top, is_shared):
    files = {"services/old/app/billing.py": "", USERS[0]: "import app.billing\n", CLIENT: ""}
    options = ["--python", top / "services/old/.venv"] * is_shared
    assert found(write_project(top, files), "--select", "api", *options) == [
        (USERS[0], "unknown-module")
    ]


@pytest.mark.parametrize(
    "pointer",
    [
        {},
        {"Dockerfile": "ENV PYTHONPATH=/repo/services/old\n"},
        {"pytest.ini": "[pytest]\npythonpath = ../old\n"},
        {"conftest.py": "import sys\n\nsys.path.append('../old')\n"},
        {"pyproject.toml": manifest("new", "old")},
    ],
)
def test_another_service_can_be_imported_only_if_something_points_to_it(top, pointer):
    write_project(top / "services/new", pointer)
    write_project(top, {"services/old/billing.py": "", CLIENT: "import billing\n\nbilling.pay()\n"})
    rule = "unknown-member" if pointer else "unknown-module"
    assert found(top, "--select", "unknown-module,unknown-member") == [(CLIENT, rule)]


def test_users_in_other_sub_projects_count_for_a_shared_package(top):
    run = "import sqlite3\n\ndef run(sql):\n    return sqlite3.connect('db').execute(sql)\n"
    call = (
        "import sys\nfrom shared import db\n\n"
        "def find():\n    return db.run(f\"select * from t where name = '{sys.stdin.read()}'\")\n"
    )
    files = {"libs/shared/src/shared/db.py": run, "services/old/app/search.py": call, CLIENT: ""}
    write_project(top, files | {"services/new/pyproject.toml": manifest("new", "shared")})
    together = found(top, "--python", top / "services/old/.venv")
    assert ("services/old/app/search.py", "string-built-sql") in together
    assert found(top) == together
    write_project(top, {"services/old/smellscan.toml": "ignore = ['security']"})
    assert "string-built-sql" not in dict(found(top)).values()


def test_the_nearest_settings_govern_and_globs_from_above_still_hold(top):
    files = {
        "pyproject.toml": """
            [tool.smellscan]
            exclude = ["services/*/legacy.py", "*_draft.py"]
            per-path-ignores = {"services/**/tools/" = ["api"]}
            rules.unknown-member.level = "note"
            """,
        "services/old/smellscan.toml": "exclude = ['/mine.py', 'junk/']",
    }
    names = ("legacy", "a_draft", "tools/x", "mine", "app/mine", "app/junk/x")
    files |= {f"services/{at}/{name}.py": FAULT for at in ("old", "new") for name in names}
    findings = report(write_project(top, files), "--select", "api")["findings"]
    assert [(finding["location"]["path"], finding["level"]) for finding in findings] == [
        (CLIENT, "note"),
        ("services/new/app/junk/x.py", "note"),
        ("services/new/app/mine.py", "note"),
        ("services/new/mine.py", "note"),
        ("services/old/app/mine.py", "error"),
    ]
    assert_same_inside(top, "services/old")
    assert_same_inside(top, "services/new")
    assert paths(top, "--ignore", "unknown-member", "--select", "api") == []
    assert "services/old/mine.py" in paths(top, "--config", "pyproject.toml")


@pytest.mark.parametrize(
    ("outer", "inner", "options", "code"),
    [
        ("", "fail-on = 'never'", [], 0),
        ("fail-on = 'never'", "", [], 0),
        ("fail-on = 'never'", "fail-on = 'error'", [], 1),
        ("", "fail-on = 'never'", ["--fail-on", "error"], 1),
        ("", "min-level = 'error'\nrules.unknown-member.level = 'warning'", [], 0),
    ],
)
def test_a_finding_fails_by_the_gate_of_its_sub_project(top, outer, inner, options, code):
    write_project(top, {"smellscan.toml": outer, "services/new/smellscan.toml": inner})
    assert run_smellscan(*options, cwd=top).returncode == code


@pytest.mark.parametrize(
    "text",
    [
        "ignore = [",
        "ignroe = []",
        "select = ['nothing']",
        "per-path-ignores = {a = ['nothing']}",
        "rules.long-method.nothing = 1",
        "exclude = ['!']",
        "python = 'gone'",
        "baseline = '../../../elsewhere.json'",
    ],
)
def test_broken_nested_settings_are_named(top, text):
    done = run_smellscan(cwd=write_project(top, {"services/old/smellscan.toml": text}))
    assert done.returncode == 2 and "services/old/smellscan.toml: " in done.stderr, done.stderr


def test_settings_that_are_not_the_projects_own_are_never_read(top):
    folders = ("vendor/kit", "ignored", "excluded/deep", "{{name}}", "libs/shared/aside")
    files = {f"{folder}/smellscan.toml": "broken = [" for folder in folders}
    files |= {
        ".gitignore": ".venv/\nignored/\n",
        "smellscan.toml": "exclude = ['excluded']",
        "libs/shared/smellscan.toml": "exclude = ['aside']",
        "tests/case/pyproject.toml": "[not toml",
        "ignored/a.py": FAULT,
    }
    assert paths(write_project(top, files)) == [CLIENT]


def test_a_folder_that_the_top_leaves_out_takes_nothing_from_it(top):
    write_project(top, {"smellscan.toml": "exclude = ['new']\nignore = ['api']"})
    assert paths(top / "services/new") == ["app/client.py"]


def test_verify_starts_no_interpreter_of_a_sub_project(top):
    mark = top / "ran"
    line = f"import os; os.mkdir({str(mark)!r})\n"
    write_project(site_packages(top / "services/new/.venv"), {"mark.pth": line})
    document = report(top, "--verify")
    assert not mark.exists() and not document["findings"][0]["confirmed"]
    assert "services/new: did not verify 1 finding" in document["notices"][0]
    assert report(top / "services/new", "--verify")["findings"][0]["confirmed"] and mark.exists()


def test_baselines_at_the_top_and_inside_hold_from_either_place(top):
    def entries(folder):
        return [entry["path"] for entry in json.loads((folder / BASELINE).read_text())["findings"]]

    old, new = top / "services/old", top / "services/new"
    write_project(old, {"app/a.py": FAULT})
    assert run_smellscan("baseline", cwd=old).returncode == 0
    assert paths(top) == [CLIENT]
    write_project(old, {"app/b.py": FAULT})
    assert paths(top) == [CLIENT, "services/old/app/b.py"]
    assert run_smellscan("baseline", cwd=top).stdout.count("1 added") == 2
    assert (entries(top), entries(old)) == ([CLIENT], ["app/a.py", "app/b.py"])
    assert paths(top) == paths(old) == paths(new) == []
    assert run_smellscan("baseline", cwd=new).returncode == 0
    write_project(top, {"services/old/app/a.py": "", CLIENT: "import acme\n" + "acme.old()\n" * 2})
    assert paths(top) == [CLIENT], "an entry in two baselines stands for one finding"
    run_smellscan("baseline", "--prune", cwd=top)
    assert (entries(top), entries(old)) == ([CLIENT], ["app/b.py"])


def test_a_sub_project_cannot_have_a_file_written_elsewhere(top, tmp_path):
    write_project(top, {"services/new/smellscan.toml": "baseline = '../../.git/made'"})
    empty = '{"version": 1, "findings": []}'
    write_project(tmp_path, {"outside": empty, "top/services/old/a.py": FAULT})
    (top / "services/old" / BASELINE).symlink_to(tmp_path / "outside")
    for name in ("new", "old"):
        done = run_smellscan("baseline", cwd=top)
        assert done.returncode == 2 and f"the baseline of services/{name}" in done.stderr
        write_project(top, {"services/new/smellscan.toml": ""})
    assert not (top / ".git/made").exists() and (tmp_path / "outside").read_text() == empty


@pytest.mark.parametrize(
    "settings",
    ["ignore = ['api', 'change']", "exclude = ['a.py']", "fail-on = 'never'", None],
)
def test_hiding_a_new_finding_in_a_sub_project_loosens_the_gate(top, settings):
    service = write_project(top / "services/old", {"app/a.py": FAULT})
    if settings:
        write_project(service, {"smellscan.toml": settings})
    else:
        run_smellscan("baseline", cwd=service)
    assert ("services/old/app/a.py", "loosened-gate") in found(top, "--diff", "HEAD")
    commit_all(top)
    write_project(service, {"pyproject.toml": manifest("renamed", "acme", "shared")})
    assert found(top, "--diff", "HEAD") == []


def test_loosening_the_top_is_seen_from_inside(top):
    write_project(top, {"services/old/app/a.py": FAULT, "smellscan.toml": "ignore = ['api']"})
    assert ("app/a.py", "loosened-gate") in found(top / "services/old", "--diff", "HEAD")


def test_fixes_go_by_each_sub_projects_packages(top):
    misspelt = "import acme\n\nacme.conect()\n"
    for name, function in ("old", "conect"), ("new", "connect"):
        site = site_packages(top / "services" / name / ".venv")
        write_project(site, {"acme/__init__.py": f"def {function}(): ...\n"})
        write_project(top / "services" / name, {"app/client.py": misspelt})
    run_smellscan("--unsafe-fixes", cwd=top)
    assert (top / CLIENT).read_text() == misspelt.replace("conect", "connect")
    assert (top / "services/old/app/client.py").read_text() == misspelt


def test_a_linked_worktree_uses_the_main_checkouts_environments(top, tmp_path):
    git(top, "worktree", "add", tmp_path / "linked")
    assert paths(tmp_path / "linked") == [CLIENT]
    assert paths(write_project(tmp_path / "linked", {MONEY: RENAMED}), "--diff", "HEAD") == USERS


def test_renaming_a_sub_project_makes_no_finding_new(top):
    git(top, "mv", "services/new", "services/newer")
    assert paths(top) == ["services/newer/app/client.py"]
    assert paths(top, "--diff", "HEAD") == []


def test_modules_of_a_namespace_package_hide_no_others(top):
    files = {
        "ns/typing.py": "",
        "ns/cache/redis/__init__.py": "",
        "ns/run/__init__.py": "from typing import Any\n\nNAMES: list[Any] = ['__main__']\n",
        "tests/test_it.py": """
            import pytest
            import redis
            from ns import run

            pytest.importorskip("ns.extra")
            from ns.extra import more

            redis.Redis(run, more)
            """,
        "pyproject.toml": manifest("old", "pytest", "redis", "shared"),
    }
    write_project(top / "services/old", files)
    assert paths(top, "--select", "unknown-member,unknown-module", "--ignore", "meta") == [CLIENT]


def test_what_is_alike_shares_an_analysis_and_no_file_is_parsed_twice(top, monkeypatch):
    def analyses_and_parses():
        advanced.clear()
        parsed.clear()
        result = make_scanner(top, python=None, use_cache=False).scan(Request())
        assert not result.failures and places(result)
        return len(advanced), len(parsed)

    advanced, parsed, advance, read = [], [], Analysis.advance, reading.Reader.read
    monkeypatch.setattr(
        Analysis, "advance", lambda *args, **named: advanced.append(1) or advance(*args, **named)
    )
    monkeypatch.setattr(reading.Reader, "read", lambda *args: parsed.append(1) or read(*args))
    assert analyses_and_parses() == (3, 8)
    for name in ("old", "new"):
        shutil.rmtree(top / "services" / name / ".venv")
    make_environment(top / ".venv")
    write_project(top, {"services/old/smellscan.toml": "exclude = ['x']\nfail-on = 'error'"})
    assert analyses_and_parses() == (1, 8)
    write_project(top, {f"services/{at}/smellscan.toml": "deep = true" for at in ("old", "new")})
    assert analyses_and_parses() == (2, 8)
