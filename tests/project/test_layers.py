"""Imports run one way."""

import ast
from graphlib import TopologicalSorter

from support import ROOT

# Each part may import those in its own line and in the lines below.
LAYERS = [
    {"cli"},
    {"explorer"},
    {"report", "campaign"},
    {"plots", "study", "exchange"},
    {"analysis"},
    {"profiles"},
    {"store"},
    {"benchmarks"},
    {"readers"},
    {"fields", "model"},
    {"errors", "paths", "quantities", "shipped"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
SOURCES = [
    path for path in (ROOT / "chpce_lab").rglob("*.py") if path != ROOT / "chpce_lab/__init__.py"
]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_no_part_imports_one_above_it():
    upward = []
    for path in SOURCES:
        own = module_name(path).split(".")[1]
        for name in imports(ast.walk(ast.parse(path.read_text()))):
            package, _, rest = name.partition(".")
            part = rest.split(".")[0]
            if package == "chpce_lab" and part != "__version__" and DEPTH[part] < DEPTH[own]:
                upward.append(f"{module_name(path)} imports {name}")
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {
        module_name(path): {
            name.rpartition(".")[0] for name in imports(ast.parse(path.read_text()).body)
        }
        - {module_name(path)}
        for path in SOURCES
        if path.name != "__init__.py"
    }
    assert set(TopologicalSorter(graph).static_order()) >= set(graph)
