"""What `--fix` and `--output` must not harm, through the command."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import LIBRARIES, commit_all, git, read_project, run_smellscan, write_project
from support import SMELLSCAN as COMMAND

OLD = "import collections\nprint(collections.Mapping)\n"
NEW = "import collections\nimport collections.abc\nprint(collections.abc.Mapping)\n"
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's file attributes")


def scan(folder, *flags, **how):
    return run_smellscan("--python", sys.executable, *flags, cwd=folder, **how)


def test_no_path_means_the_current_folder(tmp_path):
    write_project(tmp_path, {"pyproject.toml": "", "mine/a.py": OLD, "other/b.py": OLD})
    assert scan(tmp_path / "mine", "--format", "concise").stdout.count("error[") == 1
    assert scan(tmp_path / "mine", "--fix").returncode == 0
    assert (tmp_path / "mine/a.py").read_text() == NEW
    assert (tmp_path / "other/b.py").read_text() == OLD


@ON_LINUX
def test_links_owner_mode_and_attributes_survive(tmp_path):
    file = write_project(tmp_path, {"pyproject.toml": "", "a.py": OLD}) / "a.py"
    (tmp_path / "hard.py").hardlink_to(file)
    (tmp_path / "soft.py").symlink_to(file)
    if os.geteuid() == 0:
        os.chown(file, 1234, 1234)
    file.chmod(0o2751)
    try:
        os.setxattr(file, "user.origin", b"kept")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    before = file.stat()[:6]  # mode, inode, device, links, owner, group
    done = scan(tmp_path, "--fix", "soft.py", "hard.py")
    assert (done.returncode, "left alone" in done.stderr) == (0, False)
    assert read_project(tmp_path) == {
        "pyproject.toml": b"",
        **dict.fromkeys(("a.py", "hard.py", "soft.py"), NEW.encode()),
    }
    assert (file.stat()[:6], os.getxattr(file, "user.origin")) == (before, b"kept")
    assert (tmp_path / "soft.py").is_symlink()


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
@pytest.mark.parametrize("room", [10, len(OLD) + 5], ids=["for no copy", "for half the fix"])
def test_a_failed_write_loses_nothing(tmp_path, room):
    before = read_project(write_project(tmp_path, {"pyproject.toml": "", "a.py": OLD}))
    limit = ["prlimit", f"--fsize={room}"]
    done = scan(tmp_path, "--fix", "--no-cache", prefix=limit, env={"PYTHONDONTWRITEBYTECODE": 1})
    assert (done.returncode, read_project(tmp_path)) == (2, before)
    assert "a.py: left alone: File too large" in done.stderr
    assert "unknown-member" in done.stdout


def test_dry_run_prints_the_patch_of_what_fix_does(tmp_path):
    files = {
        "app/pyproject.toml": "",
        "app/crlf.py": OLD.replace("\n", "\r\n").encode(),
        "app/cr.py": OLD.replace("\n", "\r").encode(),
        "app/no end é.py": OLD.rstrip(),
        "app/marked.py": b"\xef\xbb\xbf" + OLD.encode(),
        "app/latin.py": b"# coding: latin-1\n# \xe9\x0c\n" + OLD.encode(),
        "app/rounds.py": "import json\nprint(json.dupms(1).uppper())\n",
    }
    patched, fixed = (write_project(tmp_path / name, files) for name in ("patched", "fixed"))
    commit_all(patched)
    command = [COMMAND, "--python", sys.executable, "--unsafe-fixes", "--dry-run"]
    done = subprocess.run(command, cwd=patched / "app", capture_output=True)
    assert (done.returncode, git(patched, "status", "--porcelain")) == (1, "")
    assert b"would fix 7 findings in 6 files" in done.stderr
    subprocess.run(["git", "apply"], input=done.stdout, cwd=patched / "app", check=True)
    assert scan(fixed / "app", "--unsafe-fixes").returncode == 0
    assert read_project(patched / "app") == read_project(fixed / "app")
    assert "json.dumps(1).upper()" in (fixed / "app/rounds.py").read_text()


@pytest.mark.parametrize(
    "output",
    ["a.py", "pyproject.toml", "requirements.txt", "known.json", "own.conf", "run", "soft", "hard"],
)
def test_output_spares_what_a_scan_reads(tmp_path, output):
    files = {"pyproject.toml": "", "requirements.txt": "", "own.conf": "", "a.py": OLD}
    write_project(tmp_path, files | {"run": "#!/usr/bin/env python\n"})
    if output == "known.json":
        run_smellscan("baseline", "--baseline", output, cwd=tmp_path)
    (tmp_path / "soft").symlink_to("a.py")
    (tmp_path / "hard").hardlink_to(tmp_path / "a.py")
    before = read_project(tmp_path)
    done = scan(tmp_path, "--fix", "--config", "own.conf", "--output", output)
    assert (done.returncode, read_project(tmp_path)) == (2, before)
    assert f"--output would overwrite {output}" in done.stderr


@pytest.mark.parametrize("output", [".gitignore", ".env", ".claude/settings.json"])
def test_output_spares_the_settings_of_git_and_agents(tmp_path, output):
    write_project(tmp_path, {"a.py": OLD, output: "kept"})
    assert scan(tmp_path, "--output", output).returncode == 2
    assert (tmp_path / output).read_text() == "kept"


def test_output_replaces_an_earlier_report_and_graph_spares_source(tmp_path):
    write_project(tmp_path, {"pyproject.toml": "", "a.py": OLD})
    for format_name in ("json", "text", "concise"):
        assert scan(tmp_path, "--format", format_name, "--output", "report.txt").returncode == 1
    assert (tmp_path / "report.txt").read_text().startswith("a.py:2:")
    assert run_smellscan("graph", "--output", "a.py", cwd=tmp_path).returncode == 2
    assert (tmp_path / "a.py").read_text() == OLD


def test_an_optional_import_stays_optional(tmp_path):
    guarded = "try:\n    import flask\n{}except ImportError:\n    flask = None\n"
    tried = "try:\n    import fcntl as locks\nexcept ImportError:\n    pass\nfcntl.flock(1, 1)\n"
    files = {
        "a.py": guarded.format("") + "def bold():\n    return flask.Markup(flask.escape(1))\n",
        "b.py": tried,
    }
    write_project(tmp_path, files)
    select = ["--select", "unknown-member,undefined-name"]
    done = run_smellscan("--python", LIBRARIES, "--unsafe-fixes", *select, cwd=tmp_path)
    assert (tmp_path / "a.py").read_text() == guarded.format("    import markupsafe\n") + (
        "def bold():\n    return markupsafe.Markup(markupsafe.escape(1))\n"
    )
    assert (tmp_path / "b.py").read_text() == tried
    assert "treats `fcntl` as optional" in done.stderr


# Wrong code, to what it becomes.
SLIPS = {
    's3.put_object(Bucket="b", key="k")': 's3.put_object(Bucket="b", Key="k")',
    's3.object_get(Bucket="b", Key="k")': 's3.get_object(Bucket="b", Key="k")',
    's3.list_object(Bucket="b")': 's3.list_objects(Bucket="b")',
    'ec2.stop_instances(InstanceId=["i"])': 'ec2.stop_instances(InstanceIds=["i"])',
    'boto3.client("secrets-manager")': 'boto3.client("secretsmanager")',
    'frame.merge(frame, how="outter")': 'frame.merge(frame, how="outer")',
    'pandas.read_cvs("a")': 'pandas.read_csv("a")',
    "numpy.norm([1])": "numpy.linalg.norm([1])",
}
# Wrong code that gets no fix, to its help.
GUESSES = {
    's3.put_object(Bucket="b", Key="k", Content=b"")': "use `Body`",
    's3.list_objects_v3(Bucket="b")': "did you mean `list_objects_v2` or `list_objects`?",
    'boto3.client("verifiedaccess")': "use one of the values that it accepts",
    'ec2.delete_instance(InstanceId="i")': "did you mean `terminate_instances`?",
    'ec2.stop_instance(InstanceId="i")': "did you mean `stop_instances`?",
    'ec2.stop_instances(InstanceId="i")': "did you mean `InstanceIds`?",
    "frame.sort_index(descending=True)": "remove `descending`, or use a parameter that exists",
    'frame.sort_values("a", By="b")': "remove `By`, or use a parameter that exists",
    "frame.Shape()": "did you mean `shape`?",
    "pathlib.Path().isfile": "did you mean `is_file`?",
    "numpy.count([1])": "`count` is in `numpy.char`, `numpy.ma` and `numpy.strings`",
    "token.strip()": "define it, import it or pass it in",
}


def test_only_a_clear_slip_is_rewritten(tmp_path):
    head = (
        "import pathlib, boto3, numpy, numpy.linalg, pandas\n"
        "s3, ec2, frame = boto3.client('s3'), boto3.client('ec2'), pandas.DataFrame()\n"
    )

    def program(lines):
        return head + "".join(f"print({line})\n" for line in lines)

    write_project(tmp_path, {"a.py": program([*GUESSES, *SLIPS])})
    options = ["--select", "unknown-member,bad-call,invalid-option,undefined-name"]
    options += ["--python", LIBRARIES, "--format", "json"]
    done = run_smellscan("--unsafe-fixes", *options, cwd=tmp_path)
    assert (tmp_path / "a.py").read_text() == program([*GUESSES, *SLIPS.values()])
    assert [found["help"] for found in json.loads(done.stdout)["findings"]] == [*GUESSES.values()]
