"""action.yml: actionlint reads it, and its shell steps run as a runner would run them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from distribution import installing_environment
from hosts import require
from markdown_it import MarkdownIt
from support import REPOSITORY, commit_all, git, write_project

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
STEPS = {step.get("id") or step.get("name"): step for step in ACTION["runs"]["steps"]}


class Runner:
    """Evaluates `${{ a.b }}`, and collects outputs and the job summary."""

    def __init__(self, folder, context):
        self.folder, self.context = folder, context

    def run(self, name, cwd):
        step, outputs = STEPS[name], self.folder / "outputs"
        outputs.write_text("")
        variables = installing_environment(
            RUNNER_TEMP=str(self.folder),
            GITHUB_ACTION_PATH=str(REPOSITORY),
            GITHUB_OUTPUT=str(outputs),
            GITHUB_STEP_SUMMARY=str(self.folder / "summary"),
            **{key: self.context[value.strip("${} ")] for key, value in step["env"].items()},
        )
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        for line in outputs.read_text().splitlines():
            key, value = line.split("=", 1)
            self.context[f"steps.{name}.outputs.{key}"] = value
        return done


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runner")
    runner = Runner(folder, {"steps.python.outputs.python-path": sys.executable})
    done = runner.run("install", folder)
    assert done.returncode == 0, done.stderr
    return runner.context


@pytest.fixture
def job(installed, tmp_path):
    project = tmp_path / "repository"
    write_project(project, {"my app/pyproject.toml": "", "my app/a.py": "``` <img src=x>\n"})
    commit_all(write_project(project, {"my app/b.py": ""}))

    def run(base="", head="", **inputs):
        pull = {"base": base, "head": head}
        event = {f"github.event.pull_request.{side}.sha": sha for side, sha in pull.items()}
        values = {name: spec["default"] for name, spec in ACTION["inputs"].items()}
        values |= {"path": "my app"} | {key.replace("_", "-"): one for key, one in inputs.items()}
        runner = Runner(
            tmp_path, installed | event | {f"inputs.{key}": one for key, one in values.items()}
        )
        scan = runner.run("scan", project)
        assert scan.returncode == 0, scan.stderr  # or the upload would be skipped
        return {
            "log": scan.stdout,
            "sarif": runner.context.get("steps.scan.outputs.sarif-file"),
            "summary": (tmp_path / "summary").read_text(),
            "code": runner.run("Pass or fail", project).returncode,
        }

    return run


def test_findings_fail_the_job_after_the_upload(job):
    outcome = job()
    assert outcome["code"] == 1
    assert list(STEPS)[-2:] == ["Upload to code scanning", "Pass or fail"]
    (result,) = json.loads(Path(outcome["sarif"]).read_text())["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "my%20app/a.py"
    assert "error[syntax-error]" in outcome["log"] and "::error" not in outcome["log"]
    page = MarkdownIt().render(outcome["summary"])
    assert page.startswith("<h3>smellscan</h3>") and page.count("1 error in") == 1
    assert "<code>syntax-error</code></strong> at <code>my app/a.py:1:" in page
    assert "``` &lt;img src=x&gt;" in page and "<img" not in page


@pytest.mark.parametrize(
    "inputs", [{"fail_on": "never"}, {"diff": "HEAD"}, {"args": "--exclude a*.py\n--preview"}]
)
def test_inputs_reach_the_scan(job, inputs):
    assert job(**inputs)["code"] == 0


def test_a_pull_request_is_not_blamed_for_what_its_base_has_gained(job, tmp_path):
    project = tmp_path / "repository"
    base = git(project, "rev-parse", "HEAD")
    commit_all(write_project(project, {"my app/mains.py": "def ("}))
    git(project, "switch", "--create", "feature", base)
    head = commit_all(write_project(project, {"my app/ours.py": "class ("}))
    git(project, "switch", "--detach", "main")
    git(project, "merge", "--no-edit", head)
    log = job(base, head, diff=base)["log"]
    assert "ours.py" in log and "mains.py" not in log


def test_without_upload_findings_become_annotations(job):
    assert (
        "\n::error title=smellscan (syntax-error),file=my app/a.py," in job(upload="false")["log"]
    )


def test_a_wrong_input_fails_with_its_cause_and_is_never_run(job):
    outcome = job(python="$(echo ran)")
    assert (outcome["code"], outcome["sarif"]) == (2, None)
    assert "$(echo ran)" in outcome["summary"]


def actionlint(folder, workflow):
    write_project(folder, {"action/action.yml": yaml.safe_dump(ACTION)})
    write_project(folder, {".github/workflows/scan.yml": workflow})
    commit_all(folder)
    done = subprocess.run([require("actionlint")], cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout


def test_actionlint_accepts_the_steps(tmp_path):
    # It looks into the steps of workflows only, so they are moved into one.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    workflow = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"scan": job}})
    assert actionlint(tmp_path, workflow) == (0, "")


def test_actionlint_accepts_the_documented_workflow(tmp_path):
    page = (REPOSITORY / "docs" / "github.md").read_text("utf-8")
    workflow = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    workflow = re.sub(r"OWNER/smellscan@\w+", "./action", workflow)
    assert actionlint(tmp_path, workflow) == (0, "")
    assert actionlint(tmp_path, workflow.replace("diff:", "dif:"))[0] == 1
