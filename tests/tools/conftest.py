from typing import NamedTuple

import pytest

from quotient.tools.cli import main


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: Done(main(words), *capsys.readouterr())
