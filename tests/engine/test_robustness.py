"""Job counts, concurrent scans, dying processes and unusable caches change no result."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hosts import bound_by_permissions
from support import (
    LIBRARIES,
    REPOSITORY,
    SMELLSCAN,
    install_plugin,
    make_scanner,
    read_project,
    run_smellscan,
    write_project,
)

from smellscan.engine.cache import entries as cache
from smellscan.engine.run import checking
from smellscan.program.store import memory, scope, tracking

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")

# A rule that reports each `pass`, and that can be told to stall or to kill the process it is in.
PLUGIN = """
    import ast, os, signal, time
    from smellscan.plugin import FileRule

    class Probe(FileRule):
        name = "probe"
        nodes = (ast.Pass,)

        def visit(self, node, file):
            if folder := os.environ.get("PROBE_FOLDER"):
                open(os.path.join(folder, str(os.getpid())), "w").close()
                if os.environ.get("PROBE_KILL") and os.getppid() != int(os.environ["PROBE_KILL"]):
                    os.kill(os.getpid(), signal.SIGKILL)
                time.sleep(float(os.environ["PROBE_SECONDS"]))
            yield self.finding("Passes", file.location(node))
"""
FILES = {f"m{number}.py": f"pass\nTEXT = '{'x' * 20_000}'\n" for number in range(20)}
OPTIONS = ["--select", "probe", "--python", str(LIBRARIES), "--format", "json", "--jobs", "2"]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return install_plugin(tmp_path_factory.mktemp("plugin"), PLUGIN)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write_project(tmp_path_factory.mktemp("project"), FILES | {"setup.cfg": ""})


@pytest.fixture(scope="module")
def scan(plugin, project):
    """Runs the command, and checks that it says what a scan without a cache or workers says."""
    expected = run_smellscan(project, *OPTIONS, "--no-cache", "--jobs", "1", env=plugin).stdout
    assert expected.count("Passes") == len(FILES)

    def start(prelude="", prefix=(), **variables):
        program = f"{prelude}\nfrom smellscan.cli.main import main\nraise SystemExit(main())"
        return subprocess.Popen(
            [
                *prefix,
                *([sys.executable, "-B", "-c", program] if prelude else [SMELLSCAN]),
                project,
                *OPTIONS,
            ],
            env=os.environ | plugin | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def check(process=None):
        process = process or start()
        assert process.communicate(timeout=120) == (expected, "")
        assert process.returncode == 1

    check.start = start
    return check


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_the_same_bytes_for_any_job_count_and_hash_seed(tmp_path):
    demo = read_project(REPOSITORY / "fixtures" / "demo")
    padding = b"\n" + b"# enough to be worth sharing out\n" * 600
    files = {path: data + padding if path.endswith(".py") else data for path, data in demo.items()}
    write_project(tmp_path, files | {"bad.py": "("})
    options = ["--python", LIBRARIES, "--preview", "--no-cache", "--format", "json", "--stats"]
    runs = [
        run_smellscan(tmp_path, *options, "--jobs", jobs, env={"PYTHONHASHSEED": jobs})
        for jobs in (1, 2, 5)
    ]
    assert [run.returncode for run in runs] == [1, 1, 1], runs[0].stderr
    assert len({(run.stdout, run.stderr) for run in runs}) == 1


@pytest.mark.parametrize("jobs", [1, 2])
def test_releasing_memory_while_checking_changes_no_result(monkeypatch, jobs):
    demo = REPOSITORY / "fixtures" / "demo"
    expected = make_scanner(demo, use_cache=False).scan()
    freed = set()
    for owner, name in ((scope.Scope, "unload"), (tracking.Tracker, "thin_out")):
        free = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda self, free=free: freed.add(free) or free(self))
    monkeypatch.setattr(checking, "_LINES_PER_WORKER", 1)
    monkeypatch.setattr(memory, "_DECODED_VALUES", 2)
    monkeypatch.setattr(memory, "_ANSWERS", 2)
    result = make_scanner(demo, jobs=jobs, use_cache=False).scan()
    assert len(freed) == 2
    assert (result.findings, result.failures) == (expected.findings, ())


def test_concurrent_scans(scan, own_cache):
    for process in [scan.start() for _ in range(4)]:
        scan(process)
    scan()


def test_a_dead_worker_loses_nothing(scan, own_cache, tmp_path):
    scan(scan.start(PROBE_FOLDER=tmp_path, PROBE_KILL=os.getpid(), PROBE_SECONDS=0.05))
    assert len(os.listdir(tmp_path)) == 2


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_a_stopped_scan_leaves_no_process_and_a_sound_cache(scan, own_cache, tmp_path, how):
    process = scan.start(PROBE_FOLDER=tmp_path, PROBE_SECONDS=600 if how == "ctrl-c" else 1)
    wait_until(lambda: len(os.listdir(tmp_path)) == 2)
    if how == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    assert "".join(process.communicate(timeout=8)).strip() == ""
    assert process.returncode == (130 if how == "ctrl-c" else -signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, os.listdir(tmp_path))))
    scan()


def test_a_kill_in_mid_write(scan, own_cache):
    dying = "import os; os.replace = lambda *paths: os.killpg(0, 9)"
    process = scan.start(dying)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert list(own_cache.rglob("*.tmp"))
    scan()


def test_a_full_disk(scan, own_cache):
    scan(scan.start("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3, 3))"))
    assert [path for path in own_cache.rglob("*") if path.is_file() and path.stat().st_size] == []
    scan()


def test_a_cache_folder_that_cannot_be_written(scan, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "read-only").mkdir(mode=0o500)
    for folder in ("file/cache", "read-only"):
        scan(scan.start(prefix=bound_by_permissions(), SMELLSCAN_CACHE_DIR=tmp_path / folder))
    assert os.listdir(tmp_path / "read-only") == []


@pytest.mark.parametrize("damage", [b"", b"Passes", b"\xc1" * 9], ids=["empty", "word", "noise"])
def test_a_damaged_cache_is_a_miss(scan, own_cache, damage):
    scan()
    for path in (own_cache / "projects").iterdir():
        path.write_bytes(
            path.read_bytes().replace(damage, b"Failed") if damage == b"Passes" else damage
        )
    scan()


def test_the_caches_are_pruned_oldest_first(tmp_path, own_cache, monkeypatch):
    names = [f"{folder}/{number}" for number in range(5) for folder in ("libraries", "projects")]
    write_project(own_cache, dict.fromkeys([*names, "unrelated"], b"x" * 1_000_000))
    for age, name in enumerate(["unrelated", *names]):
        os.utime(own_cache / name, (age, age))
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 6_000_000)
    make_scanner(write_project(tmp_path, {"a.py": ""}), ["meta"]).scan()
    assert [name for name in names if (own_cache / name).exists()] == names[-4:]
    assert (own_cache / "unrelated").exists()
