"""No scan runs anything from the scanned project, its environment or its git configuration."""

import json
import os
import shlex
import subprocess
import sys

import pytest
from support import commit_all, git, make_environment, run_smellscan, site_packages, write_project

pytestmark = pytest.mark.skipif(os.name != "posix", reason="plants shell scripts")

# Our own dependencies, and what an interpreter or a worker imports as it starts.
LOOK_ALIKES = (
    "astroid click libcst msgspec networkx packaging pathspec platformdirs radon rich "
    "typeshed_client sitecustomize usercustomize signal subprocess threading tomli typing ast yaml"
)
MAIN = """
    import installed, click, own_plugin
    installed.Thing().nope()
    installed.make().nope()
    type Newer = int
"""


@pytest.fixture(scope="module")
def trapped(tmp_path_factory):
    """A project in which everything that could run leaves a file in `sprung`."""
    root, sprung = tmp_path_factory.mktemp("trapped"), tmp_path_factory.mktemp("sprung")

    def trap(name):
        return f"import os; open({str(sprung / name)!r}, 'w').close()\n"

    def script(name):
        return f"#!/bin/sh\n: > {shlex.quote(str(sprung / name))}\n"

    modules = ["setup", "conftest", "own_plugin", *LOOK_ALIKES.split()]
    files = {f"{name}.py": trap(name) for name in modules}
    files |= {f"big{number}.py": f"TEXT = '{'x' * 400_000}'\n" for number in range(4)}
    files["own-1.0.dist-info/entry_points.txt"] = "[smellscan.rules]\nown = own_plugin\n"
    files |= {"main.py": MAIN, ".gitattributes": "* filter=trap diff=trap", "ignored.py": ""}
    commit_all(write_project(root, files | {".gitignore": ".venv\nignored.py\n"}))
    git(write_project(root, {"main.py": MAIN + "    A = 1\n"}), "add", "main.py")

    # A signed commit, which `git log` would hand to `gpg.program`.
    signature = "\ngpgsig -----BEGIN PGP SIGNATURE-----\n -----END PGP SIGNATURE-----\n\n"
    signed = git(root, "cat-file", "commit", "HEAD").replace("\n\n", signature, 1)
    (root / ".git/signed").write_text(signed + "\n")
    git(root, "update-ref", "HEAD", git(root, "hash-object", "-w", "-t", "commit", ".git/signed"))
    git(root, "config", "log.showSignature", "true")

    installed = trap("installed") + "class Thing: ...\ndef make(): return Thing()\n"
    make_environment(root / ".venv", {"installed.py": installed, "a.pth": trap("pth")})
    interpreters = [path.relative_to(root) for path in root.glob(".venv/bin/python*")]
    for name in (*interpreters, ".git/trap", ".git/hooks/post-index-change"):
        (root / name).unlink(missing_ok=True)
        (root / name).write_text(script(os.path.basename(name)))
        (root / name).chmod(0o755)
    keys = "core.fsmonitor core.pager core.sshCommand diff.external diff.trap.textconv gpg.program"
    for key in (*keys.split(), "filter.trap.clean", "filter.trap.smudge", "filter.trap.process"):
        git(root, "config", key, root / ".git/trap")
    os.utime(root / "setup.py")  # so that git would want to look at its content
    return root, sprung


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [
        ("--preview --deep --stats", {}),
        ("--python .venv/bin/python --format html", {}),
        ("--diff HEAD --fail-on never", {}),
        ("--format sarif", {"PRE_COMMIT": "1"}),
        ("", {"PRE_COMMIT": "1", "PRE_COMMIT_FROM_REF": "HEAD", "PRE_COMMIT_TO_REF": "HEAD"}),
        ("--python .venv --unsafe-fixes", {}),
        ("--no-cache", {"VIRTUAL_ENV": ".venv", "PATH": ".venv/bin:" + os.environ["PATH"]}),
        ("graph", {}),
        ("hook claude", {}),
        ("baseline --baseline known.json", {}),
    ],
)
def test_the_command(trapped, arguments, variables):
    root, sprung = trapped
    event = json.dumps({"hook_event_name": "Stop", "session_id": "1", "cwd": str(root)})
    done = run_smellscan(*arguments.split(), cwd=root, env=variables, input=event)
    assert done.returncode < 2 and done.stdout, done.stderr
    assert os.listdir(sprung) == []


def test_python_dash_m_and_spawned_workers(trapped):
    root, sprung = trapped
    in_thread = (
        "import smellscan, threading;"
        "threading.Thread(target=lambda: print(smellscan.scan(jobs=2, cache=False).root)).start()"
    )
    for arguments in (["-m", "smellscan", "--select", "meta"], ["-P", "-c", in_thread]):
        done = subprocess.run([sys.executable, *arguments], cwd=root, capture_output=True)
        assert (done.returncode, bool(done.stdout)) == (0, True), done.stderr
    assert os.listdir(sprung) == []


def test_the_traps_do_spring(trapped):
    root, sprung = trapped
    subprocess.run(["git", "log"], cwd=root, capture_output=True)
    (sprung / "trap").unlink()
    subprocess.run(["git", "status"], cwd=root, capture_output=True)
    subprocess.run([root / ".venv/bin/python"], check=True)
    subprocess.run([sys.executable, "-B", "-c", "import click"], cwd=root, check=True)
    site = "import site, sys; site.addsitedir(sys.argv[1]); import installed"
    subprocess.run([sys.executable, "-BPc", site, site_packages(root / ".venv")], check=True)
    assert {"trap", "python", "click", "pth", "installed"} <= set(os.listdir(sprung))
    for path in sprung.iterdir():
        path.unlink()
