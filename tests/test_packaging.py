"""pyproject.toml names every package and data file, so that the wheel holds what the checkout does."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
FILES = [
    (".".join([package, *file.parent.relative_to(ROOT / folder).parts]), file)
    for package, folder in SETUP["package-dir"].items()
    for file in sorted((ROOT / folder).rglob("*"))
    if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith(".")
]


def test_every_package_is_listed():
    assert sorted(SETUP["packages"]) == sorted({package for package, _ in FILES})


def test_every_data_file_is_listed():
    data = [(package, file) for package, file in FILES if file.suffix not in (".py", ".md")]
    assert ("quotient", ROOT / "egraph" / "py.typed") in data
    assert [file for package, file in data if not any(map(file.match, SETUP["package-data"].get(package, [])))] == []
