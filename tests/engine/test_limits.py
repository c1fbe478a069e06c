"""Past a limit, or at a file that cannot be read, there is a notice and the scan goes on."""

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
    "rules.units._inference.flow._MAX_STEPS": (
        "unit-mismatch",
        "import time\ndef f(delay_ms):\n    a = delay_ms\n    b = a\n    time.sleep(b)\n",
    ),
    "rules.units._inference.spread._MAX_SCOPES": (
        "unit-mismatch",
        "def a(x_ms): return x_ms\ndef b(): return a(1)\ndef c(): return b()\ndef d(): c()\n",
    ),
    "rules.units._inference.holders._MAX_PLACES": (
        "unit-mismatch",
        "import time\ndef f(x_ms):\n    a = {'k': x_ms}\n    b = a\n    time.sleep(b['k'])\n",
    ),
}


def test_long_sums_and_elif_chains_are_ordinary(tmp_path):
    branches = "".join(f"    elif x == {number}:\n        y = {number}\n" for number in range(400))
    files = {
        "sum.py": "def total(x):\n    return " + " + ".join(["x"] * 900) + "\n\ntotal()\n",
        "chain.py": f"def pick(x):\n    if x:\n        y = 0\n{branches}    return y.nope\n",
    }
    result = scan_project(write_project(tmp_path, files), settings={"preview": True})
    assert result.notices == ()
    assert {("chain.py", 804, "unknown-member"), ("sum.py", 4, "bad-call")} <= set(places(result))


def test_a_file_past_the_nesting_limit_gets_a_notice(tmp_path):
    files = {"deep.py": "A = 1" + " + 1" * 200_000, "b.py": "from deep import A\n"}
    result = scan_project(write_project(tmp_path, files))
    assert result.findings == ()
    assert result.notices == ("deep.py: not scanned: it is nested too deeply",)


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_odd_files_give_notices_and_the_scan_goes_on(tmp_path):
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
        assert places(result) == [("a/bad.py", 1, "syntax-error")]
        assert sorted(result.notices) == [
            "a/up: not followed: the link makes a loop",
            "alias/up: not followed: the link makes a loop",
            "big.py: not scanned: larger than 5 MB",
            "caf\ufffd.py: not scanned: its name is not valid text",
            "dangling.py: not scanned: No such file or directory",
            "pipe.py: not scanned: not a regular file",
            "self.py: not scanned: Too many levels of symbolic links",
        ]


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_unreadable_files_and_folders_give_notices(tmp_path):
    user = "from secret import key\nimport vault.a\nfrom app import safe\nimport app.safe.b\n"
    files = dict.fromkeys(["secret.py", "vault/a.py", "app/__init__.py", "app/safe/b.py"], "")
    write_project(tmp_path, files | {"user.py": user})
    closed = [tmp_path / name for name in ("secret.py", "vault", "app/safe")]
    for path in closed:
        path.chmod(0)
    done = run_smellscan(tmp_path, "--python", LIBRARIES, prefix=bound_by_permissions())
    for path in closed:
        path.chmod(0o700)
    assert done.returncode == 0, done.stdout
    assert sorted(done.stderr.splitlines()) == [
        "smellscan: app/safe: not scanned: Permission denied",
        "smellscan: secret.py: not scanned: Permission denied",
        "smellscan: vault: not scanned: Permission denied",
    ]


@pytest.mark.parametrize("budget", BUDGETS)
def test_a_search_that_runs_out_of_steps_gives_a_notice_every_time(tmp_path, monkeypatch, budget):
    rule, source = BUDGETS[budget]
    files = {"a.py": source}
    assert scan_project(write_project(tmp_path / "enough", files), [rule]).notices == ()
    monkeypatch.setattr(f"smellscan.{budget}", 2)
    expected = (f"a.py: {rule} is incomplete: a value took too many steps to follow",)
    for _ in ("fresh", "cached"):
        result = scan_project(write_project(tmp_path / "short", files), [rule])
        assert (result.notices, result.findings) == (expected, ())


def test_a_change_with_too_many_functions_to_pair_gives_a_notice(tmp_path, monkeypatch):
    monkeypatch.setattr("smellscan.rules.change._matching._MAX_COMPARISONS", 2)
    before, after = ({"a.py": f"def {a}(): ...\ndef {b}(): ...\n"} for a, b in ("ab", "cd"))
    notices = scan_change(tmp_path, before, after, ["removed-guard"]).notices
    assert notices == ("the change: removed-guard is incomplete: it took too many steps",)
