"""Follows long-method's advice to the letter, knowing nothing but the JSON of each part."""

import ast
import dis
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.Lambda)


def extracted(source, findings):
    """A module's syntax tree, with a function `part_LINE` made of each part of each finding."""
    tree = ast.parse(source)
    for finding in findings:
        block, function = find(tree, finding["location"]["line"], FUNCTIONS)
        imports = [node for node in own_nodes(function) if hasattr(node, "names")]
        owners = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
        is_method = any(function in own_nodes(owner) for owner in owners)
        for part in finding["parts"]:
            block.insert(block.index(function), extract(function, part, imports, is_method))
    return ast.fix_missing_locations(tree)


def extract(function, part, imports, is_method):
    """Put a call in the place of a part, and return the function that it calls."""
    place, inputs, outputs = part["location"], part["inputs"], part["outputs"]
    block, first = find(function, place["line"], ast.stmt)
    start = block.index(first)
    stop = 1 + max(at for at, node in enumerate(block) if node.end_lineno == place["end_line"])
    moved, name = block[start:stop], f"part_{place['line']}"
    returns = [node for it in moved for node in statement_nodes(it) if type(node) is ast.Return]
    assert sorted({node.lineno for node in returns}) == part["exits"]
    arguments, results = ", ".join(inputs), f"[{', '.join(outputs)}]"
    callee = f"__class__.{name}" if is_method else name
    call = f"({'await ' * part['awaits']}{'yield from ' * part['yields']}{callee}({arguments}))"
    yields = any(type(node) is ast.Yield for node in own_nodes(function))
    leave = "return" if yields and type(function) is ast.AsyncFunctionDef else "return result_"
    if part["returns"] == "always":
        caller = f"result_ = {call}\n{leave}"
        ending = "assert False"
    elif part["returns"] == "never":
        caller, ending = f"{results} = {call}", f"return {results}"
    else:
        for node in returns:
            node.value = ast.Tuple(
                [ast.Constant(True), node.value or ast.Constant(None)], ast.Load()
            )
        caller = f"ended_, result_ = {call}\nif ended_: {leave}\n{results} = result_"
        ending = f"return False, {results}"
    moved = [Continues(part["continues"], ending).visit(it) for it in moved]
    block[start:stop] = placed(ast.parse(caller).body)
    [made] = placed(ast.parse(f"{'async ' * part['awaits']}def {name}({arguments}): pass").body)
    made.body = [import_of(it, imports) for it in part["imports"]] + moved
    made.body += placed(ast.parse(ending).body)
    return made


class Continues(ast.NodeTransformer):
    """Puts a part's own ending in the place of each `continue` on some lines."""

    def __init__(self, lines, ending):
        self.lines, self.ending = lines, ending

    def visit_Continue(self, node):
        return placed(ast.parse(self.ending).body)[0] if node.lineno in self.lines else node


def placed(statements):
    """New statements are on no line of the source, so that no part is looked for among them."""
    for statement in statements:
        for node in ast.walk(statement):
            node.lineno = node.end_lineno = node.col_offset = node.end_col_offset = 0
    return statements


def import_of(name, imports):
    node, alias = next(
        (node, alias)
        for node in imports
        for alias in node.names
        if isinstance(alias, ast.alias) and (alias.asname or alias.name.partition(".")[0]) == name
    )
    if isinstance(node, ast.Import):
        return ast.Import([alias])
    return ast.ImportFrom(node.module, [alias], node.level)


def find(tree, line, kinds):
    """The outermost statement of a kind that starts on a line, and its block."""
    return next(
        (block, node)
        for parent in ast.walk(tree)
        for _, block in ast.iter_fields(parent)
        if isinstance(block, list)
        for node in block
        if isinstance(node, kinds)
        and line in (node.lineno, *(it.lineno for it in getattr(node, "decorator_list", ())))
        and not (isinstance(parent, ast.If) and node.col_offset == parent.col_offset)  # `elif`
    )


def statement_nodes(node):
    yield node
    if not isinstance(node, SCOPES):
        yield from own_nodes(node)


def own_nodes(scope):
    for child in ast.iter_child_nodes(scope):
        yield from statement_nodes(child)


def unbound_names(tree):
    """By the compiled code: the names that are looked up as globals, or read while unset."""
    names, pending = set(), [compile(tree, "example.py", "exec", dont_inherit=True)]
    while pending:
        code = pending.pop()
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        steps = list(dis.get_instructions(code))
        names |= {("global", step.argval) for step in steps if step.opname == "LOAD_GLOBAL"}
        names |= {("unset", name) for name in read_while_unset(code, steps)}
    return {(kind, name) for kind, name in names if not name.startswith("part_")}


def read_while_unset(code, steps):
    if "LOAD_FAST_CHECK" in dis.opmap:  # since Python 3.12 the compiler works this out
        return {step.argval for step in steps if step.opname == "LOAD_FAST_CHECK"}
    starred = bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
    given = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]
    index = {step.offset: number for number, step in enumerate(steps)}
    handlers = dis.Bytecode(code).exception_entries
    unset = {0: {*code.co_varnames, *code.co_cellvars}.difference(given)}
    pending, found = [0], set()
    while pending:
        step = steps[number := pending.pop()]
        before = after = unset[number]
        if step.opname in ("LOAD_FAST", "LOAD_DEREF") and step.argval in before:
            found.add(step.argval)
        elif step.opname in ("STORE_FAST", "STORE_DEREF"):
            after = before - {step.argval}
        elif step.opname == "DELETE_FAST":
            after = before | {step.argval}
        edges = [(index[it.target], before) for it in handlers if it.start <= step.offset < it.end]
        edges += [(index[step.argval], after)] if step.opcode in dis.hasjrel else []
        if not step.opname.startswith(
            ("JUMP_FORWARD", "JUMP_BACK", "RETURN_V", "RAISE", "RERAISE")
        ):
            edges.append((number + 1, after))
        for target, names in edges:
            if target not in unset or not names <= unset[target]:
                unset[target] = names | unset.get(target, set())
                pending.append(target)
    return found
