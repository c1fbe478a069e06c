"""The demo draws every core rule, however smellscan was installed."""

import json
import re
import subprocess
import sys

import pytest
from distribution import copy_demo, installing_environment, publish
from hosts import require
from support import REPOSITORY, make_environment, run_smellscan

CORE_RULES = {
    "unknown-module",
    "unknown-member",
    "bad-call",
    "unit-mismatch",
    "string-built-sql",
    "long-method",
    "god-manager",
    "duplicate-logic",
    "reinvented-helper",
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return copy_demo(tmp_path_factory.mktemp("demo"))


def rules_in(done):
    assert done.returncode == 1, done.stderr
    return {finding["rule"] for finding in json.loads(done.stdout)["findings"]}


def test_every_core_rule_fires(demo):
    assert CORE_RULES - rules_in(run_smellscan("--format", "json", cwd=demo)) == set()


def test_the_readme_shows_a_real_finding(demo):
    shown = re.search(
        r"```text\n(.*?)```", (REPOSITORY / "README.md").read_text("utf-8"), re.DOTALL
    )
    assert shown[1] in run_smellscan(cwd=demo).stdout


def wheel(folder):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, REPOSITORY]
    subprocess.run(build, check=True)  # by way of the source archive, which must be complete too
    return next(folder.glob("*.whl"))


def git_url(folder):
    return "git+" + publish(folder).as_uri()


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_outside_the_checkout_scans_the_demo(source, demo, tmp_path):
    environment = installing_environment(SMELLSCAN_CACHE_DIR=str(tmp_path / "cache"))
    programs = make_environment(tmp_path / "venv") / "bin"
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    subprocess.run([*pip, "install", source(tmp_path / "source")], env=environment, check=True)

    def run(*arguments):
        command = [programs / "smellscan", *arguments]
        return subprocess.run(command, cwd=demo, env=environment, capture_output=True, text=True)

    assert CORE_RULES - rules_in(run("--format", "json")) == set()
    assert "## Bad" in run("rule", "bad-call").stdout
    assert '"$schema"' in run("--format", "sarif").stdout
    assert "<style" in run("--format", "html").stdout
    assert not list(programs.parent.glob("lib/*/site-packages/rules"))


def validator_errors(sarif_file):
    """The validator exits 0 whatever it finds, so its report is what counts."""
    errors = []
    for kind in ("Sarif", "Gh"):
        # Its launcher hands the arguments to a shell, so they are kept plain.
        options = ["--rule-kind", kind, "--level", "Error", "--output", f"{kind}.out"]
        command = [require("sarif-multitool"), "validate", sarif_file.name, *options]
        subprocess.run(command, cwd=sarif_file.parent, check=True)
        (run,) = json.loads(sarif_file.with_name(f"{kind}.out").read_text("utf-8-sig"))["runs"]
        assert run["invocations"][0]["executionSuccessful"]
        errors += run["results"]
    return errors


def test_the_sarif_passes_microsofts_validator(demo, tmp_path):
    run_smellscan("--format", "sarif", "--output", tmp_path / "demo.sarif", cwd=demo)
    assert validator_errors(tmp_path / "demo.sarif") == []
    results = json.loads((tmp_path / "demo.sarif").read_text())["runs"][0]["results"]
    assert any("codeFlows" in result for result in results)
    assert any("relatedLocations" in result for result in results)


def test_the_validator_can_object(demo, tmp_path):
    sarif = run_smellscan("--format", "sarif", cwd=demo).stdout
    (tmp_path / "broken.sarif").write_text(re.sub(r'"endLine": \d+', '"endLine": 1', sarif))
    assert validator_errors(tmp_path / "broken.sarif") != []
