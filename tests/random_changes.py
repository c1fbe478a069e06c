"""Seeded random changes to a project, for the tests that caches never lie."""

import ast
import json
import os
import random
import re
import shutil

import monorepo
from notebooks import notebook
from support import (
    REPOSITORY,
    make_environment,
    read_project,
    site_packages,
    write_project,
)

SEEDS = range(int(os.environ.get("SMELLSCAN_TEST_SEEDS", "3")))
INPUTS = (".html", ".jinja", ".j2", ".txt", ".sql")
KIT_RELEASES = [
    "class Client:\n    def get(self, url): ...\ndef connect(host): return Client()\n",
    "class Client:\n    def fetch(self, url): ...\ndef connect(host): return Client()\n",
    "class Client:\n    def get(self, url): ...\ndef connect(*, address): return Client()\n",
    None,
]
_KIT_USER = "import kit\n\ndef load():\n    return kit.connect('db').get('/')\n"
SETTINGS = [
    "",
    "preview = true",
    "ignore = ['meta']",
    "exclude = ['*s.py']",
    "[per-path-ignores]\n'm*.py' = ['meta']",
    "[knowledge.units.suffixes]\nms = 'seconds'",
    "[knowledge.members]\nopen = ['kit']",
]
_FILE_RULE_SETTINGS = "[rules.complex-method]\nmax-complexity = 1"


class Changer:
    """Changes a project at random, in ways that mostly keep it parsing."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.original = read_project(folder)

    def step(self):
        """Make one change, and say what it was."""
        files = {
            path: data.decode("latin-1")
            for path, data in read_project(self.folder).items()
            if ".venv/" not in path
            if ".py" in path or (path.endswith((*INPUTS, ".ipynb")) and path != "requirements.txt")
        }
        path = self.random.choice(sorted(files) or ["new.py"])
        edits = [self.rename_word] * 3 + [self.drop_statement] * 3 + [self.restore] * 2
        edits += [self.shift, self.add_parameter, self.suppress, self.move, self.copy, self.damage]
        edits += [self.delete, self.toggle_package, self.ignore, self.declare]
        if path.endswith(INPUTS):
            edits = [self.misspell, self.drop_line, self.comment, self.restore] * 2
            edits += [self.shift, self.damage, self.move, self.copy, self.delete, self.ignore]
        if path.endswith(".ipynb"):
            edits = [self.edit_cell] * 5 + [self.shuffle_cells, self.restore] * 2
            edits += [self.damage, self.move, self.copy, self.delete, self.ignore]
        edit = self.random.choice(edits)
        changes = edit(path, files.get(path, ""))
        for name, text in changes.items():
            if text is not None or (self.folder / name).exists():
                write_project(self.folder, {name: text and text.encode("latin-1")})
        return f"{edit.__name__} {' '.join(changes)}"

    def rename_word(self, path, text):
        words = re.findall(r"(?:def |class |\.|^)([A-Za-z_]\w+)(?=[(:]| =)", text, re.MULTILINE)
        word = self.random.choice(words or ["none"])
        return {path: re.sub(rf"\b{word}\b", word[:-1] + "x", text, count=self.random.randrange(2))}

    def drop_statement(self, path, text):
        try:
            node = self.random.choice(
                [n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.stmt)]
            )
        except (SyntaxError, IndexError):
            return self.restore(path, text)
        lines = text.split("\n")
        first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
        lines[first - 1 : node.end_lineno] = [" " * node.col_offset + "pass"]
        return {path: "\n".join(lines)}

    def edit_cell(self, path, text):
        def edit(cells):
            edits = [self.rename_word, self.drop_line, self.add_parameter, self.shift]
            change = self.random.choice([*edits, self.suppress, self.damage])
            cell = self.random.choice(cells)
            cell["source"] = change(path, "".join(cell["source"]))[path].splitlines(keepends=True)

        return self._with_cells(path, text, edit)

    def shuffle_cells(self, path, text):
        return self._with_cells(path, text, self.random.shuffle)

    def _with_cells(self, path, text, change):
        try:
            document = json.loads(text)
        except ValueError:
            return self.restore(path, text)
        change(document["cells"])
        return {path: json.dumps(document, indent=self.random.choice([1, None]))}

    def misspell(self, path, text):
        word = self.random.choice(re.findall(r"\w{3,}", text) or ["none"])
        return {path: text.replace(word, word + "x", 1)}

    def drop_line(self, path, text):
        lines = text.split("\n")
        del lines[self.random.randrange(len(lines))]
        return {path: "\n".join(lines)}

    def comment(self, path, text):
        names = "[wiring, sample-include]"
        words = [f"smellscan: ignore{names}", f"smellscan: ignore-file{names}", "@generated"]
        form = "-- %s\n" if path.endswith(".sql") else "{# %s #}\n"
        return {path: form % self.random.choice(words) + text}

    def restore(self, path, text):
        path = self.random.choice(sorted(self.original))
        return {path: self.original[path].decode("latin-1")}

    def shift(self, path, text):
        return {path: "# moved\n" + text}

    def add_parameter(self, path, text):
        return {path: re.sub(r"(def \w+\([\w, ]+)\)", r"\1, extra)", text)}

    def suppress(self, path, text):
        return {path: text + "\n# smellscan: ignore-file[api, syntax-error]\n"}

    def damage(self, path, text):
        return {path: text + "\ndef half_typed("}

    def move(self, path, text):
        return {path: None, "_moved".join(os.path.splitext(path)): text}

    def copy(self, path, text):
        return {self.random.choice(["", "tests/", "tools/"]) + os.path.basename(path): text}

    def delete(self, path, text):
        return {path: None}

    def toggle_package(self, path, text):
        marker = os.path.join(os.path.dirname(path), "__init__.py")
        return {marker: None if (self.folder / marker).exists() else ""}

    def ignore(self, path, text):
        return {".gitignore": self.random.choice([None, path])}

    def declare(self, path, text):
        return {"requirements.txt": self.random.choice([None, "kit\n", "requests\nabsent\n"])}


class DemoChanger(Changer):
    """Writes the demo and an environment. Changes its settings and packages as well as its code."""

    def __init__(self, folder, environment, seed):
        files = read_project(REPOSITORY / "fixtures/demo") | {"shop/remote.py": _KIT_USER}
        super().__init__(write_project(folder, files), seed)
        self.environment = make_environment(environment)
        install_kit(environment, 0)

    def step(self):
        kind = self.random.randrange(8)
        if kind == 0:
            install_kit(self.environment, self.random.randrange(len(KIT_RELEASES)))
        elif kind == 1:
            write_project(self.folder, {"smellscan.toml": self.random.choice(SETTINGS)})
        else:
            return super().step()
        return ("upgrade", "settings")[kind]


class MonorepoChanger(Changer):
    """Writes a monorepo. Changes its sub-projects' code, settings and environments."""

    def __init__(self, folder, seed):
        folders = {"libs/shared": monorepo.SHARED_FILES, "services/old": {}, "services/new": {}}
        files = {"pyproject.toml": "", "services/new/schema.sql": "\\i gone\n"}
        for name, own in folders.items():
            own = own or monorepo.SERVICE_FILES | {"app/remote.py": _KIT_USER}
            files |= {f"{name}/{path}": text for path, text in own.items()}
            files[f"{name}/pyproject.toml"] = monorepo.manifest(name.split("/")[1], "kit", "shared")
        files["services/old/templates/page.html"] = '{% include "gone" %}\n'
        cells = "from shared import money\nimport kit\n", "money.total([1])\nkit.connect('db')\n"
        files["services/new/study.ipynb"] = notebook(*cells)
        super().__init__(write_project(folder, files), seed)
        self.places = ["", *folders]
        for release, name in enumerate(("", "services/old", "services/new")):
            install_kit(make_environment(folder / name / ".venv"), release)

    def step(self):
        kind, name = self.random.randrange(7), self.random.choice(self.places)
        environment, settings = self.folder / name / ".venv", self.folder / name / "smellscan.toml"
        if kind == 0 and environment.exists() and name:
            shutil.rmtree(environment)
        elif kind in (0, 1):
            release = self.random.randrange(len(KIT_RELEASES))
            install_kit(make_environment(environment), release)
        elif kind == 2 and settings.exists():
            settings.unlink()
        elif kind in (2, 3):
            settings.write_text(self.random.choice([*SETTINGS, _FILE_RULE_SETTINGS]))
        else:
            return super().step()
        return f"{('environment', 'settings')[kind // 2]} {name}"


def install_kit(environment, release):
    packages = site_packages(environment)
    for old in packages.glob("kit*"):
        shutil.rmtree(old)
    if KIT_RELEASES[release]:
        info = f"kit-{release}.0.dist-info"
        files = {
            "kit/__init__.py": KIT_RELEASES[release],
            f"{info}/METADATA": f"Name: kit\nVersion: {release}.0\n",
            f"{info}/RECORD": "kit/__init__.py,,\n",
        }
        write_project(packages, files)
