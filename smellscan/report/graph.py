"""An import or call graph as JSON, DOT or Mermaid."""

import re

from smellscan.core.result import Graph
from smellscan.report.inert import inert
from smellscan.report.json import dump


def render_graph(graph: Graph, format_name: str) -> str:
    """The graph in `json`, `dot` or `mermaid`."""
    return {"json": _json, "dot": _dot, "mermaid": _mermaid}[format_name](graph)


def restricted(graph: Graph, path: str) -> Graph:
    """What is defined in a file or folder of the project, and what that leads to directly."""
    if path == ".":
        return graph
    inside = {name for name, file in graph.nodes.items() if f"{file}/".startswith(f"{path}/")}
    edges = tuple(edge for edge in graph.edges if edge[0] in inside)
    kept = inside | {target for _, target in edges}
    return Graph({name: file for name, file in graph.nodes.items() if name in kept}, edges)


def _json(graph: Graph) -> str:
    nodes = [{"name": name, "path": path or None} for name, path in graph.nodes.items()]
    edges = [{"from": source, "to": target} for source, target in graph.edges]
    return dump({"version": 1, "nodes": nodes, "edges": edges})


def _dot(graph: Graph) -> str:
    def quoted(name: str) -> str:
        return '"' + inert(name).replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = ["digraph {", "  rankdir=LR;", "  node [shape=box];"]
    for name, path in graph.nodes.items():
        lines.append(f"  {quoted(name)}{'' if path else ' [style=dashed]'};")
    lines += [f"  {quoted(source)} -> {quoted(target)};" for source, target in graph.edges]
    return "\n".join([*lines, "}\n"])


def _mermaid(graph: Graph) -> str:
    ids = {name: f"n{index}" for index, name in enumerate(graph.nodes)}
    lines = ["flowchart LR"]
    for name, path in graph.nodes.items():
        # Labels are Markdown and HTML, in which `__init__` and `<module>` would vanish.
        label = re.sub(r"[^\w. /-]|_(?=_)|\b_", lambda match: f"#{ord(match[0])};", inert(name))
        lines.append(f'  {ids[name]}["{label}"]' if path else f'  {ids[name]}(["{label}"])')
    lines += [f"  {ids[source]} --> {ids[target]}" for source, target in graph.edges]
    return "\n".join(lines) + "\n"
