"""Rules about the source of fmc, checked on its syntax trees."""

import ast
from functools import cache
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fmc

PACKAGE_DIRECTORY = Path(fmc.__file__).parent
POPULATION_ATTRIBUTES = {"walkers", "moved", "start", "tree"}
TREE_WRITING_METHODS = {"add_nodes", "add_roots", "copy_paths"}


@cache
def parse_modules():
    """Return the package and the syntax nodes of each module, by its name."""
    modules = {}
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        relative_path = path.relative_to(PACKAGE_DIRECTORY.parent)
        name = ".".join(relative_path.with_suffix("").parts).removesuffix(".__init__")
        package = ".".join(relative_path.parent.parts)
        modules[name] = package, list(ast.walk(ast.parse(path.read_bytes())))
    return modules


def is_swarm_write(node):
    """Return whether `node` assigns to or into a swarm's population or a tree, or adds nodes."""
    if isinstance(node, ast.Attribute) and node.attr in TREE_WRITING_METHODS:
        return True
    if not isinstance(node, ast.Attribute | ast.Subscript) or isinstance(node.ctx, ast.Load):
        return False
    *owners, name = ast.unparse(node).split("[")[0].split(".")
    is_through_self = owners == ["self"] and isinstance(node, ast.Attribute)
    if owners and name in POPULATION_ATTRIBUTES and not is_through_self:
        return True
    return any(owner.lstrip("_") in POPULATION_ATTRIBUTES for owner in owners)


def find_imported_modules(package, nodes, module_names):
    """Return the modules that `nodes` import, at any nesting level."""
    imported = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                submodule = f"{base}.{alias.name}"
                imported.add(submodule if submodule in module_names else base)
    return imported & module_names


def test_only_swarm_writes_its_population_and_tree():
    offenders = [
        f"{name}:{node.lineno}: {ast.unparse(node)}"
        for name, (_, nodes) in parse_modules().items()
        if name not in ("fmc.swarm", "fmc.tree")
        for node in nodes
        if is_swarm_write(node)
    ]
    assert offenders == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("swarm.walkers = batch", True),
        ("self._swarm.moved, count = result", True),
        ("search.swarm.start = batch", True),
        ("swarm.walkers.dead[0] = True", True),
        ("swarm.moved.selection = None", True),
        ("self._tree.parents[node] -= 1", True),
        ("tree.add_roots(1)", True),
        ("self.start = swarm.start", False),
        ("counts[swarm.walkers.nodes] = 0", False),
    ],
)
def test_swarm_write_is_recognized(source, expected):
    assert any(map(is_swarm_write, ast.walk(ast.parse(source)))) == expected


def test_import_graph_has_no_cycle():
    modules = parse_modules()
    graph = {name: find_imported_modules(*module, set(modules)) for name, module in modules.items()}
    assert {"fmc.kernels", "fmc.tree"} <= graph["fmc.swarm"]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        pytest.fail(f"Import cycle: {' <- '.join(error.args[1])}")


def test_type_only_and_function_level_imports_are_found():
    source = "if TYPE_CHECKING:\n import fmc.tree\ndef run():\n from .. import swarm"
    names = {"fmc", "fmc.tree", "fmc.swarm"}
    imported = find_imported_modules("fmc.cli", ast.walk(ast.parse(source)), names)
    assert imported == {"fmc.tree", "fmc.swarm"}
