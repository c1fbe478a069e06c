"""Seeded random changes to a project, for the tests that caches never lie."""

import ast
import os
import random
import re
import shutil

from support import (
    REPOSITORY,
    make_environment,
    read_project,
    site_packages,
    write_project,
)

SEEDS = range(int(os.environ.get("SMELLSCAN_TEST_SEEDS", "3")))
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


class Changer:
    """Changes a project at random, in ways that mostly keep it parsing."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.original = read_project(folder)

    def step(self):
        """Make one change, and say what it was."""
        files = {p: d.decode("latin-1") for p, d in read_project(self.folder).items() if ".py" in p}
        path = self.random.choice(sorted(files) or ["new.py"])
        edits = [self.rename_word] * 3 + [self.drop_statement] * 3 + [self.restore] * 2
        edits += [self.shift, self.add_parameter, self.suppress, self.move, self.copy, self.damage]
        edits += [self.delete, self.toggle_package, self.ignore, self.declare]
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
        return {path: None, path.replace(".py", "_moved.py"): text}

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
