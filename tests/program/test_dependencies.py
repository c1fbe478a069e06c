"""What follows from the dependency lists: own names, entry points and missing packages."""

import pytest
from support import build_program, make_environment

from smellscan.program import dependencies


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    metadata = (
        "Name: server\nRequires-Dist: fastloop; extra == 'fast'\nRequires-Dist: b; extra == 'c'"
    )
    files = {"server-1.dist-info/METADATA": metadata, "server.py": ""}
    return make_environment(tmp_path_factory.mktemp("bare"), files)


def test_names_and_entry_points(tmp_path, bare):
    files = {
        "pyproject.toml": "[project]\nname = 'My_App'\nscripts = {a = 'app.cli:main'}",
        "b/setup.py": "setup(name='b', entry_points={'console_scripts': ['b = b.run:go [x]']})",
        "c/setup.cfg": "[metadata]\nname = c\n[options.entry_points]\npytest11 =\n  c = c.plugin",
    }
    program = build_program(tmp_path, files, python=bare)
    assert dependencies.own_names(program) == {"my-app", "b", "c"}
    assert dependencies.entry_points(program) == ("app.cli:main", "b.run:go", "c.plugin")
    assert dependencies.entry_point_modules(program) == {"app.cli", "b.run", "c.plugin"}


def test_what_an_uninstalled_package_might_provide(tmp_path, bare):
    files = {
        "requirements.txt": "Pillow\nflask\nserver[fast]\nrapidfuzz",
        "requirements-dev.txt": "python-thing\nacme-cloud-storage",
        "uv.lock": '[[package]]\nname = "locked"',
        "run.py": '# /// script\n# dependencies = ["inline"]\n# ///\n',
    }
    program = build_program(tmp_path, files, python=bare)
    for name in ("PIL", "werkzeug", "markupsafe", "thing", "acme", "fastloop", "locked"):
        assert dependencies.might_provide(program, name), name
    for name in ("flask_magic", "b", "inline", "numpy"):
        assert not dependencies.might_provide(program, name), name
    assert dependencies.might_provide(program, "inline", "run.py")
