"""Plug-in rules, really installed, and the Python API."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import (
    LIBRARIES,
    REPOSITORY,
    build_program,
    install_plugin,
    run_smellscan,
    write_project,
)

import smellscan
from smellscan.plugin import Module

PROJECT = {
    "setup.cfg": "",
    "app/__init__.py": "",
    "app/fail.py": """
        from sys import exit as leave

        def stop():
            global stopped
            leave(1)
    """,
    "app/main.py": "from . import fail\nfail.stop()\n",
}


def example_in(page):
    text = (REPOSITORY / "docs" / page).read_text("utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)[0]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return install_plugin(tmp_path_factory.mktemp("plugin"), example_in("writing-a-rule.md"))


def found(project, env):
    options = ["--select", "plugin", "--python", LIBRARIES, "--format", "json"]
    done = run_smellscan(*options, cwd=project, env=env)
    assert done.returncode < 2, done.stderr
    return [(one["rule"], one["message"]) for one in json.loads(done.stdout)["findings"]]


def test_the_documented_plugin_works_and_follows_edits(plugin, tmp_path):
    both = [
        ("no-global", "`stopped` is rebound here"),
        ("exit-in-helper", "`stop` ends the process"),
    ]
    assert found(write_project(tmp_path, PROJECT), plugin) == both
    assert found(write_project(tmp_path, {"app/main.py": ""}), plugin) == both[:1]
    assert found(write_project(tmp_path, PROJECT), plugin) == both
    settings = "[rules.exit-in-helper]\nallowed-modules = ['app.fail']"
    assert found(write_project(tmp_path, {"smellscan.toml": settings}), plugin) == both[:1]
    page = run_smellscan("rule", "exit-in-helper", env=plugin).stdout
    assert "Raise an exception instead" in page


def test_an_edited_or_broken_plugin_is_noticed(tmp_path):
    source = example_in("writing-a-rule.md")
    env = install_plugin(tmp_path, source)
    module, project = Path(env["PYTHONPATH"], "house_rules.py"), tmp_path / "project"
    assert "rebound" in found(write_project(project, PROJECT), env)[0][1]
    module.write_text(source.replace("rebound here", "set"))
    assert found(project, env)[0][1] == "`stopped` is set"

    module.write_text("import absent_dependency")
    write_project(project, {"bad.py": "("})
    done = run_smellscan("--select", "meta", "--python", LIBRARIES, cwd=project, env=env)
    assert done.returncode == 2
    assert "house_rules did not load: ModuleNotFoundError" in done.stderr
    assert "syntax-error" in done.stdout


def test_the_views(tmp_path):
    source = """
        import functools
        from .base import Store

        class Shop(Store):
            @functools.cache
            async def sell(self, item):
                mode = "fast"
                self.save(item.id, mode=mode)
    """
    base = "class Store:\n    def save(self, key, mode): ...\n"
    program = build_program(tmp_path, {"a/__init__.py": "", "a/shop.py": source, "a/base.py": base})
    module = Module(program, program.project.module("a/shop.py"))
    (sell,), (call,) = module.functions, module.calls

    assert [one[:2] for one in module.imports] == [("functools", ""), ("a.base", "Store")]
    assert (sell.full_name, sell.is_async) == ("a.shop.Shop.sell", True)
    assert sell.parameters == ("self", "item")
    assert "functools.cache" in sell.decorators
    assert (call.name, call.function, call.location.line) == ("save", sell, 8)
    assert {"a.base.Store.save", "a.shop.Shop.save"} <= set(call.targets)
    assert (call.argument(0), call.argument(1), call.literal(1, "mode")) == (
        "item.id",
        None,
        "fast",
    )
    (save,) = call.callees
    assert [one.location for one in save.callers] == [one.location for one in sell.calls]


def test_the_api_scans_and_refuses_bad_arguments(tmp_path):
    write_project(tmp_path, {"setup.cfg": "", "a.py": "(", "b.py": "("})
    (finding,) = smellscan.scan(tmp_path / "a.py", select=["meta"], python=LIBRARIES).findings
    assert isinstance(finding, smellscan.Finding)
    assert (finding.level, finding.location.path) == (smellscan.Level.ERROR, "a.py")
    with pytest.raises(smellscan.UsageError, match="did you mean 'meta'"):
        smellscan.scan(tmp_path, select="metta")


def test_the_documented_api_example_runs(tmp_path):
    write_project(tmp_path, {"setup.cfg": "", "src/a.py": "("})
    command = [sys.executable, "-c", example_in("python-api.md")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("src/a.py:1: syntax-error: "), done.stderr


def test_importing_the_package_imports_nothing():
    program = "import sys; old = set(sys.modules); import smellscan; print(*set(sys.modules) - old)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "smellscan\n"
