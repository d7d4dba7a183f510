"""The examples in the README and docs/ do what they show. docs/development.md lists the kinds of block."""

import doctest
import io
import os
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import quotient as q
from quotient.rules.loader import parse_rules
from quotient.tools.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


class Page:
    """What a page's blocks leave for its later ones."""

    def __init__(self, path):
        self.path = path
        self.names = {}
        self.status = 0

    def pycon(self, text, line):
        test = doctest.DocTestParser().get_doctest(text, self.names, self.path.name, str(self.path), line)
        report = io.StringIO()
        runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
        if runner.run(test, out=report.write, clear_globs=False).failed:
            pytest.fail(report.getvalue(), pytrace=False)
        self.names = test.globs

    def rules(self, text, line):
        if named := re.match(r"# (\S+\.rules)\b", text):
            Path(named[1]).write_text(text, encoding="utf-8")
            q.load_rules(named[1])
        else:
            parse_rules(text, f"{self.path.name}, the block at line {line}")

    def console(self, text, line):
        for command, shown in COMMAND.findall(text):
            got = self.run(command.replace("\\\n", ""), shown)
            if not doctest.OutputChecker().check_output(trimmed(shown), trimmed(got), doctest.ELLIPSIS):
                pytest.fail(f"{self.path}:{line}: $ {command}\nshown:\n{shown}got:\n{got}", pytrace=False)

    def run(self, command, shown):
        words = shlex.split(command, comments=True)
        needs_shell = re.search(r"[|&;<>$`*]", re.sub(r"""'[^']*'|"[^"]*\"""", "", command))
        if words == ["echo", "$?"]:
            return f"{self.status}\n"
        if words[0] == "cat" and len(words) == 2 and not Path(words[1]).exists():
            Path(words[1]).write_text(shown, encoding="utf-8")
            return shown
        if words[0] == "quotient" and not needs_shell:
            with redirect_stdout(io.StringIO()) as output, redirect_stderr(output):
                self.status = main(words[1:])
            return output.getvalue()
        env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(command, shell=True, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.status = done.returncode
        return done.stdout.decode()


def trimmed(text):
    return "".join(line.rstrip() + "\n" for line in text.rstrip().splitlines())


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_examples(path, tmp_path, monkeypatch):
    for package in {"adapters.md": ("tvm", "sympy"), "tvm.md": ("tvm",), "pytorch.md": ("torch",)}.get(path.name, ()):
        pytest.importorskip(package)
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    page, text = Page(path), path.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        if block[1] in ("pycon", "console", "rules"):
            getattr(page, block[1])(block[2], text.count("\n", 0, block.start(2)))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_relative_links_lead_somewhere(path):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", path.read_text(encoding="utf-8")))
    for target in re.findall(r"\]\((?!\w+:)([^)#]+)", prose):
        assert (path.parent / target).exists(), target
