"""Each safe rename, once `--fix` has made it, gives what the old name gave in its day."""

import json
import re
import shutil
import subprocess
import sysconfig
import tomllib

import pytest
from safe_samples import RESULTS, SAMPLES
from support import LIBRARIES, REPOSITORY, run_smellscan, write_project

RUN = """
import json, pathlib, sys, warnings
warnings.simplefilter("ignore")
sys.path.insert(0, sys.argv[1])
from safe_samples import outcome
paths = pathlib.Path().glob("*.py")
print(json.dumps({path.name: outcome(path.read_text("utf-8")) for path in paths}))
"""
STILL_IN_3_11 = ("unittest.", "configparser.")
FILES = {name: f"sample_{number}.py" for number, name in enumerate(SAMPLES)}


def table(name):
    return tomllib.loads((REPOSITORY / "rules" / "knowledge" / f"{name}.toml").read_text("utf-8"))


RENAMES = table("members")["renames"]
KEYWORDS = {
    f"{function}({entry['keyword']}=)"
    for entry in table("calls")["replacements"]
    for function in entry["functions"]
    if "renamed-to" in entry
}


def fix(folder):
    options = ["--python", LIBRARIES, "--select", "unknown-member,bad-call", "--jobs", 1]
    return run_smellscan("--fix", "--format", "concise", *options, cwd=folder)


def run_all(folder):
    python = shutil.which("python", path=sysconfig.get_path("scripts", "venv", {"base": LIBRARIES}))
    command = [python, "-B", "-c", RUN, RESULTS.parent]
    return json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """By file: the text after `--fix`, and what it gives."""
    folder = tmp_path_factory.mktemp("samples")
    write_project(folder, {FILES[name]: source.encode() for name, source in SAMPLES.items()})
    fix(folder)
    texts = {name: (folder / file).read_text("utf-8") for name, file in FILES.items()}
    # Where the old name is still there, there is nothing to fix: try the new one all the same.
    for name, renamed in RENAMES.items():
        if name in texts and texts[name] == SAMPLES[name] and name.startswith(STILL_IN_3_11):
            old, new = name.rpartition(".")[2], renamed.rpartition(".")[2]
            (folder / FILES[name]).write_text(re.sub(rf"\b{old}\b", new, texts[name]), "utf-8")
    return texts, run_all(folder)


def test_each_safe_entry_has_a_sample_and_a_recorded_result():
    assert {*RENAMES, *KEYWORDS} == set(SAMPLES) == set(json.loads(RESULTS.read_text()))


@pytest.mark.parametrize("name", SAMPLES)
def test_fixed_sample_gives_the_recorded_result(fixed, name):
    texts, results = fixed
    assert results[FILES[name]] == json.loads(RESULTS.read_text())[name]
    assert texts[name] != SAMPLES[name] or name.startswith(STILL_IN_3_11)


def test_renames_that_change_a_result_or_a_parameter_are_not_made(tmp_path):
    source = (
        "import fractions, pandas, scipy.integrate\nfrom django.conf.urls import url\n"
        "pandas.DataFrame().as_matrix(['a'])\nfractions.gcd(4, -6)\n"
        "scipy.integrate.simps([1, 2], even='avg')\nurl(regex='a', view=len)\n"
    )
    done = fix(write_project(tmp_path, {"a.py": source}))
    assert done.stdout.count("[unknown-member]") == 4
    assert (tmp_path / "a.py").read_text() == source
