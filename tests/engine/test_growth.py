"""A known long method or god manager that grows by a quarter is new again."""

import json

import pytest
from support import commit_all, run_smellscan, write_project

BASELINE = ".smellscan-baseline.json"


def function(size):
    return "def work(out):\n" + "".join(f"    out.pop({n})\n" for n in range(size))


def manager(size):
    methods = (
        f"    def step_{n}(self):\n" + f"        self.queue_{n % 3}.pop()\n" * 20
        for n in range(size // 20)
    )
    return "class Manager:\n" + "".join(methods)


def run(folder, source, *arguments):
    write_project(folder, {"big.py": source})
    done = run_smellscan(*arguments, "--select=long-method,god-manager", cwd=folder)
    assert done.returncode < 2, done.stderr
    return done.returncode


@pytest.mark.parametrize(
    ("code", "size", "tolerated", "grown"), [(function, 120, 149, 150), (manager, 640, 780, 800)]
)
@pytest.mark.parametrize("against", [["--diff", "HEAD"], []])
def test_growth_by_a_quarter_is_new(tmp_path, code, size, tolerated, grown, against):
    commit_all(write_project(tmp_path, {"big.py": code(size)}))
    if not against:
        run(tmp_path, code(size), "baseline")
    assert run(tmp_path, code(tolerated), "check", *against) == 0
    assert run(tmp_path, code(grown), "check", *against) == 1


def recorded(folder):
    return [entry.get("size") for entry in json.loads((folder / BASELINE).read_text())["findings"]]


def test_pruning_lowers_a_size_and_never_raises_it(tmp_path):
    run(tmp_path, function(120), "baseline")
    run(tmp_path, function(200), "baseline", "--prune")
    assert recorded(tmp_path) == [120]
    run(tmp_path, function(110), "baseline", "--prune")
    assert recorded(tmp_path) == [110]


def test_entry_without_a_size_matches_until_it_is_given_one(tmp_path):
    run(tmp_path, function(120), "baseline")
    path = tmp_path / BASELINE
    path.write_text(path.read_text().replace(', "size": 120', ""))
    assert recorded(tmp_path) == [None]
    assert run(tmp_path, function(222), "check") == 0
    run(tmp_path, function(222), "baseline", "--prune")
    assert recorded(tmp_path) == [222]
