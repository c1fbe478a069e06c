"""Seeded edits of functions and classes, as an agent makes them. Each leaves valid Python."""

import ast
import keyword
import random
import re
from textwrap import indent

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_COMMENTS = ("", "# in milliseconds", "# TODO: a placeholder", "# best effort, ignore errors")
_DECORATORS = ("@property", "@staticmethod", "@classmethod", "@functools.cache")
_STATEMENTS = (
    *("return None", "return {{'{name}': 1}}", "raise SystemExit", "yield 1", "{name}()"),
    *("self.{name} = None", "{other}.{name} = 1", "print({name}, '{other}')", "import {name}"),
    *("{name}({other}, None)", "{name}.append(1)", "global {name}", "setattr(self, name, 1)"),
)


class Editor:
    """Edits the Python files in a folder."""

    def __init__(self, folder, seed):
        self.folder = folder
        self.random = random.Random(seed)

    def step(self):
        """Make one edit, and say which."""
        edits = [getattr(self, name) for name in dir(self) if name.startswith("edit_")]
        paths = sorted(self.folder.rglob("*.py"))
        for _ in range(200):
            path, edit = self.random.choice(paths), self.random.choice(edits)
            try:
                source, other = path.read_text("utf-8"), self.random.choice(paths)
                self.lines, self.other = source.split("\n"), other.read_text("utf-8")
                self.words = re.findall(r"\b[A-Za-z_]\w+", self.other + source)
                node = self.random.choice(definitions(source))
                edit(node)
                compile(text := "\n".join(self.lines), path.name, "exec", dont_inherit=True)
            except (SyntaxError, IndexError, ValueError):  # the edit does not fit that place
                continue
            if text != source:
                path.write_text(text, "utf-8")
                return f"{edit.__name__} {path.relative_to(self.folder)}:{node.lineno} {node.name}"
        return "no edit"

    def edit_insert_a_copy(self, node):
        copied = self.random.choice(definitions(self.other))
        text = ast.unparse(copied).replace(copied.name, self.name(), 1)
        self.insert(self.random.choice([first_line(node) - 1, node.end_lineno]), node, text)

    def edit_insert_a_function(self, node):
        text = f"def {self.name()}(self, name=None):\n    {self.statement()}"
        self.insert(node.end_lineno, node, text)

    def edit_append_a_subclass(self, node):
        text = f"class {self.name()}({node.name}):\n    def {self.name()}(self):\n        pass"
        self.lines += ["", *text.split("\n"), ""]

    def edit_delete(self, node):
        del self.lines[first_line(node) - 1 : node.end_lineno]

    def edit_move(self, node):
        self.edit_delete(node)
        target = self.random.choice(definitions("\n".join(self.lines)))
        self.insert(target.end_lineno, target, ast.unparse(node))

    def edit_rename(self, node):
        self.replace(node, rf"\b(def|class) {node.name}\b", rf"\1 {self.name()}")

    def edit_signature(self, node):
        changes = [
            (r"\(", f"({self.name()}, "),
            (r"\((\w+, )?\w+", rf"(\g<1>{self.name()}"),
            (r", \w+(: \w+)?(=\w+)?", ""),
            (r"\)( -> .*)?:$", f") -> {self.random.choice(['int', 'None', self.name()])}:"),
            (r"(async )?def ", lambda found: "def " if found[1] else "async def "),
        ]
        self.replace(node, *self.random.choice(changes))

    def edit_bases(self, node):
        self.replace(
            node, r"(class \w+)(\(.*\))?:", rf"\1({self.random.choice(['', self.name()])}):"
        )

    def edit_add_a_field(self, node):
        if isinstance(node, ast.ClassDef):
            field = f"{self.name()}: {self.random.choice(['int', 'str | None'])} = None"
            self.insert(node.body[0].end_lineno, node.body[0], field)

    def edit_default(self, node):
        self.replace(node, r"\((\w*)\)", rf"(\1, given={self.name()}.{self.name()})")

    def edit_imports(self, node):
        imports = [line for line in self.other.split("\n") if line.startswith(("import ", "from "))]
        line = self.random.choice(imports)
        if line in self.lines:
            self.lines.remove(line)
        else:
            self.insert(first_line(node) - 1, node, line)

    def edit_decorators(self, node):
        if node.decorator_list:
            del self.lines[first_line(node) - 1 : node.lineno - 1]
        else:
            self.lines.insert(node.lineno - 1, margin(node) + self.random.choice(_DECORATORS))

    def edit_add_a_statement(self, node):
        target = self.inner(node)
        self.lines.insert(first_line(target) - 1, margin(target) + self.statement())

    def edit_replace_a_statement(self, node):
        target = self.inner(node)
        text = self.random.choice(["pass", self.statement()])
        self.lines[first_line(target) - 1 : target.end_lineno] = [margin(target) + text]

    def edit_change_a_word(self, node):
        at = self.inner(node).lineno - 1
        word = self.random.choice(re.findall(r"\w+", self.lines[at]))
        self.lines[at] = self.lines[at].replace(word, self.name(), 1)

    def edit_shift_lines(self, node):
        target = self.random.choice([node, self.inner(node)])
        at = self.random.choice([0, first_line(target) - 1, target.end_lineno])
        self.lines.insert(at, (margin(target) + self.random.choice(_COMMENTS)).rstrip())

    def edit_comment_on_a_line(self, node):
        at = self.inner(node).end_lineno - 1
        self.lines[at] = f"{self.lines[at].partition('  #')[0]}  {self.random.choice(_COMMENTS)}"

    def name(self):
        """One that the project uses, so that something may depend on it."""
        return self.random.choice([word for word in self.words if not keyword.iskeyword(word)])

    def statement(self):
        return self.random.choice(_STATEMENTS).format(name=self.name(), other=self.name())

    def inner(self, node):
        statements = [inner for inner in ast.walk(node) if isinstance(inner, ast.stmt)]
        return self.random.choice(statements[1:])

    def insert(self, at, beside, text):
        self.lines[at:at] = ["", *indent(text, margin(beside)).split("\n"), ""]

    def replace(self, node, pattern, replacement):
        at = node.lineno - 1
        self.lines[at] = re.sub(pattern, replacement, self.lines[at], count=1)


def definitions(source):
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, _DEFINITIONS)]


def first_line(node):
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def margin(node):
    return " " * node.col_offset
