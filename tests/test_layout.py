"""Imports run one way, and take only what a module offers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Each may import those before it.
PACKAGES = {"ir": "quotient.ir", "rules": "quotient.rules", "egraph": "quotient", "tools": "quotient.tools"}
MODULES = {
    ".".join((package, *path.relative_to(ROOT / folder).with_suffix("").parts)).removesuffix(".__init__"): path
    for folder, package in PACKAGES.items()
    for path in sorted((ROOT / folder).rglob("*.py"))
}


def layer(module):
    return list(PACKAGES).index(MODULES[module].relative_to(ROOT).parts[0])


def imports(nodes):
    """Each of our modules that the statements import, with the name taken from it."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for alias in node.names if node.module in MODULES else ():
                whole = f"{node.module}.{alias.name}"
                yield (whole, "") if whole in MODULES else (node.module, alias.name)


@pytest.fixture(scope="module")
def trees():
    return {module: ast.parse(path.read_text(encoding="utf-8")) for module, path in MODULES.items()}


@pytest.fixture(scope="module")
def all_imports(trees):
    return [(module, *found) for module, tree in trees.items() for found in imports(ast.walk(tree))]


def test_no_folder_imports_a_later_one(all_imports):
    upward = {(module, source) for module, source, _ in all_imports if layer(source) > layer(module)}
    assert upward == {("quotient.__main__", "quotient.tools.cli")}


def test_saturation_has_one_door_to_lowering_and_the_prover(all_imports):
    behind = tuple(f"quotient.{name}" for name in ("normal", "facts", "matching", "lowering", "core."))
    used = {source for module, source, _ in all_imports if module.startswith("quotient.saturation")}
    assert "quotient.core" in used
    assert [source for source in used if source.startswith(behind)] == []


def test_one_module_speaks_to_egglog(trees):
    def names(tree):
        return {
            getattr(node, "module", None) or node.names[0].name
            for node in ast.walk(tree)
            if isinstance(node, ast.Import | ast.ImportFrom)
        }

    speakers = [module for module, tree in trees.items() if any(name.startswith("egglog") for name in names(tree))]
    assert speakers == ["quotient.saturation.backend"]


def test_no_private_name_is_imported(all_imports):
    assert [found for found in all_imports if found[2].startswith("_") and not found[2].endswith("__")] == []


def test_no_imports_form_a_cycle_even_within_functions(trees):
    needs = {module: [source for source, _ in imports(ast.walk(tree))] for module, tree in trees.items()}
    assert set(TopologicalSorter(needs).static_order()) == set(MODULES)
