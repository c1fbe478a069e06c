"""Past a limit, or at a file that cannot be read, there is a warning and the scan goes on."""

import os

import pytest
from hosts import bound_by_permissions
from support import LIBRARIES, places, run_smellscan, scan_change, scan_project, write_project

from smellscan.facts.limits import MAX_FILE_SIZE

# A budget, a rule that draws on it, and code that needs more than two steps of it.
BUDGETS = {
    "dataflow.evaluate.evaluator._MAX_STEPS": (
        "unknown-member",
        "class A:\n    def fill(self):\n        for name in ('a', 'b'):\n"
        "            setattr(self, name, 1)\nA().nope\n",
    ),
    "dataflow.trace.search.Tracer.max_steps": (
        "string-built-sql",
        "def _run(cursor, a):\n    cursor.execute(f'SELECT {a} FROM {a} WHERE {a}')\n",
    ),
    "rules.units._inference.inference._MAX_STEPS": (
        "unit-mismatch",
        "import time\ndef f(delay_ms):\n    a = delay_ms\n    b = a\n    time.sleep(b)\n",
    ),
    "rules.units._inference.propagation._MAX_SCOPES": (
        "unit-mismatch",
        "def a(x_ms): return x_ms\ndef b(): return a(1)\ndef c(): return b()\ndef d(): c()\n",
    ),
}


def gaps(result):
    return [finding.message for finding in result.findings if finding.rule == "unchecked-code"]


def test_long_sums_and_elif_chains_are_ordinary(tmp_path):
    branches = "".join(f"    elif x == {number}:\n        y = {number}\n" for number in range(400))
    files = {
        "sum.py": "def total(x):\n    return " + " + ".join(["x"] * 900) + "\n\ntotal()\n",
        "chain.py": f"def pick(x):\n    if x:\n        y = 0\n{branches}    return y.nope\n",
    }
    result = scan_project(write_project(tmp_path, files), settings={"preview": True})
    assert gaps(result) == []
    assert {("chain.py", 804, "unknown-member"), ("sum.py", 4, "bad-call")} <= set(places(result))


def test_a_file_past_the_nesting_limit_gets_a_warning(tmp_path):
    files = {"deep.py": "A = 1" + " + 1" * 200_000, "b.py": "from deep import A\n"}
    result = scan_project(write_project(tmp_path, files))
    assert [finding.message for finding in result.findings] == [
        "`deep.py` is not checked: it is nested too deeply"
    ]


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_odd_files_give_warnings_and_the_scan_goes_on(tmp_path):
    write_project(tmp_path, {"a/bad.py": "(", "big.py": b"#" * (MAX_FILE_SIZE + 1)})
    os.mkfifo(tmp_path / "pipe.py")
    os.mkfifo(tmp_path / ".gitignore")
    (tmp_path / "dangling.py").symlink_to("nowhere.py")
    (tmp_path / "self.py").symlink_to("self.py")
    (tmp_path / "a/up").symlink_to("..")
    (tmp_path / "alias").symlink_to("a")
    (tmp_path / os.fsdecode(b"caf\xe9.py")).write_text("")
    for _ in range(2):
        result = scan_project(tmp_path, ["meta"])
        assert places(result)[0] == ("a/bad.py", 1, "syntax-error")
        assert sorted(result.notices) == [
            "a/up: not followed: the link makes a loop",
            "alias/up: not followed: the link makes a loop",
        ]
        assert [finding.message for finding in result.findings[1:]] == [
            "`big.py` is not checked: larger than 5 MB",
            "`caf\ufffd.py` is not checked: its name is not valid text",
            "`dangling.py` is not checked: No such file or directory",
            "`pipe.py` is not checked: not a regular file",
            "`self.py` is not checked: Too many levels of symbolic links",
        ]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_unreadable_files_and_folders_give_warnings(tmp_path):
    user = "from secret import key\nimport vault.a\nfrom app import safe\nimport app.safe.b\n"
    files = dict.fromkeys(["secret.py", "vault/a.py", "app/__init__.py", "app/safe/b.py"], "")
    write_project(tmp_path, files | {"user.py": user})
    closed = [tmp_path / name for name in ("secret.py", "vault", "app/safe")]
    for path in closed:
        path.chmod(0)
    options = ("--python", LIBRARIES, "--format", "concise")
    done = run_smellscan(*options, cwd=tmp_path, prefix=bound_by_permissions())
    for path in closed:
        path.chmod(0o700)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        f"{path}:1:1: warning[unchecked-code]: `{path}` is not checked: Permission denied"
        for path in ("app/safe", "secret.py", "vault")
    ]


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_search_that_runs_out_of_steps_gives_a_warning_every_time(tmp_path, monkeypatch, budget):
    rule, source = BUDGETS[budget]
    files = {"a.py": source}
    assert gaps(scan_project(write_project(tmp_path / "enough", files), [rule])) == []
    monkeypatch.setattr(f"smellscan.{budget}", 2)
    expected = [f"`{rule}` stopped early in `a.py`: a value took too many steps to follow"]
    for _ in ("fresh", "cached"):
        result = scan_project(write_project(tmp_path / "short", files), [rule])
        assert [finding.message for finding in result.findings] == expected


def test_stops_in_several_files_are_one_warning(tmp_path, monkeypatch):
    budget, (rule, source) = next(iter(BUDGETS.items()))
    monkeypatch.setattr(f"smellscan.{budget}", 2)
    files = dict.fromkeys(("a.py", "b.py", "c.py"), source)
    (finding,) = scan_project(write_project(tmp_path, files), [rule]).findings
    assert finding.message.endswith("; likewise in `b.py`, in `c.py`")
    assert [one.location.path for one in finding.evidence] == ["b.py", "c.py"]
    assert "per-path-ignores" in finding.help


def test_a_change_with_too_many_functions_to_pair_gives_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr("smellscan.rules.change._matching._MAX_COMPARISONS", 2)
    before, after = ({"a.py": f"def {a}(): ...\ndef {b}(): ...\n"} for a, b in ("ab", "cd"))
    result = scan_change(tmp_path, before, after, ["removed-guard"])
    assert gaps(result) == [
        "`removed-guard` stopped early: comparing the change took too many steps"
    ]


def test_a_rule_that_runs_out_of_stack_fails_the_scan(tmp_path):
    chain = "".join(f"def f{n}():\n    return f{n - 1}().execute('x')\n" for n in range(1, 2000))
    source = f"import sqlite3\ndef f0():\n    return sqlite3.connect('x')\n{chain}f1999().nope\n"
    done = run_smellscan(
        "--select", "unknown-member", cwd=write_project(tmp_path, {"a.py": source})
    )
    assert done.returncode == 1
    assert "`unknown-member` stopped early in `a.py`" in done.stdout
