"""Imports run one way, and take only what a module offers."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from quotient import core
from quotient.query.model import make_query
from quotient.query.options import resolve
from quotient.rules.loader import shipped_rules

ROOT = Path(__file__).parent.parent
# Each may import those before it.
PACKAGES = {"ir": "quotient.ir", "rules": "quotient.rules", "egraph": "quotient", "tools": "quotient.tools"}
MODULES = {
    ".".join((package, *path.relative_to(ROOT / folder).with_suffix("").parts)).removesuffix(".__init__"): path
    for folder, package in PACKAGES.items()
    for path in sorted((ROOT / folder).rglob("*.py"))
}
# Within `egraph/` and within its core, each line may import those below it.
ENGINE = [
    "__init__ __main__ api analyzer egraph explanation",
    "adapters shapes batch suggestion",
    "loops debug check",
    "engine",
    "proof",
    "saturation extraction",
    "core",
    "query notebook",
]
CORE = [
    "__init__",
    "door",
    "legal",
    "derivation",
    "context",
    "rewriting",
    "limits",
    "matching",
    "facts",
    "terms",
    "tuning",
]


def part_of(module, package):
    """The module or subpackage of `package` that a module is or lies in; None if it lies outside."""
    return (
        f"{module}.__init__".removeprefix(f"{package}.").split(".")[0]
        if f"{module}.".startswith(f"{package}.")
        else None
    )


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


@pytest.mark.parametrize(("package", "order"), [("quotient", ENGINE), ("quotient.core", CORE)])
def test_each_line_imports_only_its_own_and_those_below(all_imports, package, order):
    lines = {name: number for number, line in enumerate(order) for name in line.split()}
    parts = {module: part_of(module, package) for module in MODULES if layer(module) == list(PACKAGES).index("egraph")}
    assert set(parts.values()) - {None} == set(lines)
    needs = {name: set() for name in lines}
    for module, source, _ in all_imports:
        if (user := parts.get(module)) and (used := parts.get(source)) and user != used:
            assert lines[user] <= lines[used], f"{module} imports {source}"
            needs[user].add(used)
    TopologicalSorter(needs).prepare()  # raises CycleError


def test_the_core_has_one_door(all_imports):
    outside = {source for module, source, _ in all_imports if part_of(module, "quotient.core") is None}
    assert {source for source in outside if part_of(source, "quotient.core")} == {"quotient.core"}


def test_no_term_passes_the_door():
    """Nothing public of the door's classes takes or gives one of the core's own objects."""
    inner = re.compile(r"\b(Term|Facts|Algebra|Lowering|Rewriter|Normaliser|Workspace|Conversion|Samples)\b")
    for kind in (core.Core, core.Context, core.Derivation, core.Attempts, core.Legaliser):
        members = [member for name, member in vars(kind).items() if not name.startswith("_")]
        functions = [getattr(member, "fget", None) or getattr(member, "func", member) for member in members]
        assert [function for function in functions if inner.search(str(function.__annotations__))] == []
    opened = core.Core(make_query("x // y", "y > 0", shipped_rules(), proving=False), resolve({}))
    for door in (opened, opened.context, opened.derivation):
        kinds = [type(value).__name__ for name, value in vars(door).items() if not name.startswith("_")]
        assert list(filter(inner.search, kinds)) == []


def test_the_budgets_of_the_core_stand_in_one_module_with_their_reasons(trees):
    def numbers(tree):
        for node in tree.body:
            parts = list(ast.walk(node.value)) if isinstance(node, ast.Assign) else []
            if any(isinstance(part, ast.Constant) and type(part.value) is int and part.value > 2 for part in parts):
                yield node

    elsewhere = {name for name, tree in trees.items() if part_of(name, "quotient.core") and any(numbers(tree))}
    # The others have the bits of a term's shape, a table of small literals, and a place in a match.
    allowed = ("tuning", "terms.term", "terms.ring", "matching.templates", "rewriting.pruning")
    assert elsewhere <= {f"quotient.core.{name}" for name in allowed}
    text = MODULES["quotient.core.tuning"].read_text(encoding="utf-8").splitlines()
    assert [node.lineno for node in numbers(trees["quotient.core.tuning"]) if "#" not in text[node.lineno - 1]] == []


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


def test_importing_the_package_does_not_load_the_engine():
    code = "import sys, quotient; print([name for name in ('quotient.core', 'egglog', 'z3') if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
