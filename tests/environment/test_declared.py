"""Dependency lists in each format."""

from textwrap import dedent

import pytest

from smellscan.environment.declared import read_declarations, read_script_declaration

REQUIREMENTS = """
    # old
    Flask_Login[a]>=1  # why
    pinned==1 \\
        --hash=sha256:00
    win; sys_platform == "win32"
    named @ https://example.com/x.zip
    -e git+https://example.com/r.git#egg=egg
    git+https://example.com/o/repo.git@v1
    ./wheels/built_one-1.0-py3-none-any.whl
    --index-url https://example.com
    -c constraints.txt
    -e .
"""
FORMATS = {
    "requirements.txt": (REQUIREMENTS, "flask-login pinned win named egg repo built-one", "", ""),
    "requirements.in": ("a; extra == 'x'", "", "a", ""),
    "requirements/dev.in": ("a", "", "", "a"),
    "pyproject.toml": (
        """
        [build-system]
        requires = ["a"]
        [project]
        dependencies = [
            # "a",
            "a", 'b>=1; python_version < "3.9"',
        ]
        optional-dependencies.fast = ["c"]
        [dependency-groups]
        test = ["d", {include-group = "other"}]
        [tool.poetry.dependencies]
        python = "^3.9"
        "e.f" = "1"
        g = {version = "1", optional = true}
        [tool.poetry.dependencies.h]
        version = "1"
        [tool.poetry.group.lint.dependencies]
        i = "*"
        """,
        "a b e-f h",
        "c g",
        "d i",
    ),
    "Pipfile": ('[packages]\na = "*"\n[dev-packages]\nb = {version = "*"}', "a", "", "b"),
    "setup.cfg": (
        "[options]\ninstall_requires =\n  a>=1\n  b; os_name=='nt'\n"
        "[options.extras_require]\nx = c; d\n",
        "a b",
        "c d",
        "",
    ),
    "setup.py": (
        """
        BASE = ["a>=1", f"b=={VERSION}"]
        if windows:
            BASE.append("c")
        setup(install_requires=BASE + ["d"], extras_require={"x": ["e"]}, tests_require="f")
        """,
        "a b c d",
        "e",
        "f",
    ),
    "environment.yml": (
        """
        channels:
          - defaults
        dependencies:
          - python=3.12
          - conda-forge::a=1  # why
          - pip:
              - "b>=1"
          - c
        """,
        "a b c",
        "",
        "",
    ),
    "conda.yaml": (
        """
        name: é
        base: &base conda-forge::a >=1
        dependencies: [*base, 'b=1.10', {pip: ["c; os_name == 'nt'", !!python/name:os.abort d]}]
        """,
        "a b c d",
        "",
        "",
    ),
    "pixi.toml": (
        """
        [dependencies]
        python = "3.12.*"
        a = ">=1"
        [pypi-dependencies]
        b = {
            version = "==1",  # TOML 1.1
        }
        [target.win-64.dependencies]
        c = "*"
        [feature.gpu.pypi-dependencies]
        d = "*"
        [feature.test.target.unix.dependencies]
        e = "*"
        """,
        "a b",
        "d c",
        "e",
    ),
    "pylock.toml": (
        """
        lock-version = "1.0"
        [[packages]]
        name = "a"
        version = "1"
        [[packages.wheels]]
        name = "a-1-py3-none-any.whl"
        [[packages]]
        name='b'
        marker = "'fast' in extras"
        """,
        "a",
        "b",
        "",
    ),
    "pylock.dev.toml": ('[[packages]]\nname = "a"', "", "", "a"),
}


def read(files, encoding="utf-8", end="\n"):
    data = {path: dedent(text).replace("\n", end).encode(encoding) for path, text in files.items()}
    return read_declarations(sorted(data), data.get)


@pytest.mark.parametrize("saved", [("utf-8", "\n"), ("utf-8-sig", "\r"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("path", FORMATS)
def test_each_format(path, saved):
    text, *expected = FORMATS[path]
    (declaration,) = read({path: text}, *saved)
    found = declaration.requirements
    kinds = ("main", "extra", "dev")
    assert [" ".join(one.name for one in found if one.kind == kind) for kind in kinds] == expected
    assert declaration.is_complete and declaration.folder == ""
    for one in found:
        line = dedent(text).split("\n")[one.line - 1]
        assert line[one.column - 1 :].startswith(one.spelling), one
        assert not line.lstrip().startswith(("#", "requires")), one


def test_includes_are_followed_once():
    files = {"requirements.txt": "-r lists/a.txt", "lists/a.txt": "\nb\n-r ../requirements.txt"}
    ((found,),) = [one.requirements for one in read(files)]
    assert (found.name, found.path, found.line) == ("b", "lists/a.txt", 2)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", "[project"),
        ("pyproject.toml", "[project]\ndynamic = ['dependencies']"),
        ("setup.py", "setup(install_requires=compute())"),
        ("setup.py", "print 'a'"),
        ("setup.cfg", "no section"),
        ("requirements.txt", "-r gone.txt"),
    ],
)
def test_a_damaged_or_computed_list_is_incomplete(path, text):
    assert not read({path: text})[0].is_complete


def test_values_of_the_wrong_type_are_skipped():
    text = "dependency-groups = 1\n[project]\nname = 2\ndependencies = [3, 'a']\nscripts = []"
    assert [one.name for one in read({"pyproject.toml": text})[0].requirements] == ["a"]


def test_inline_script_metadata():
    text = b'x = "a"\r\n# /// script\r\n# dependencies = [\r\n#   "a<3",\r\n# ]\r\n# ///\r\n'
    (found,) = read_script_declaration("run.py", text).requirements
    assert (found.name, found.line, found.column) == ("a", 4, 6)
    assert read_script_declaration("run.py", b"import a") is None


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("1.2", "==1.2.*"),
        ("=1.2", "==1.2.*"),
        ("==1.2", "==1.2"),
        ("1.2.* py_0", "==1.2.*"),
        (">=1.2, <2|3.1", ">=1.2,<2||==3.1.*"),
        ("*", ""),
    ],
)
def test_conda_versions(written, meant):
    (declaration,) = read({"pyproject.toml": f"[tool.pixi.dependencies]\na = '{written}'"})
    assert [(found.specifier, found.is_conda) for found in declaration.requirements] == [
        (meant, True)
    ]


def test_a_yaml_file_that_is_no_list_is_not_damaged():
    (declaration,) = read({"deploy/environment.yaml": "kind: {{ .Values.kind }\n---\n"})
    assert declaration.is_complete and not declaration.damage
