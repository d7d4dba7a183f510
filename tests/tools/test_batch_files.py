import json
from pathlib import Path

import pytest

from quotient.tools import batch_file


@pytest.fixture
def batch(cli):
    def run(content, *flags, command="simplify"):
        Path("batch").write_bytes(content if isinstance(content, bytes) else content.encode())
        status, out, err = cli(command, "--batch", "batch", "--json", *flags)
        assert err == ""
        return status, [json.loads(line) for line in out.splitlines()]

    return run


def test_lines_are_expressions_or_objects(batch):
    status, rows = batch('x - x\n{"id": "b", "expr": "j // 4", "assume": ["j < 4"], "note": 1}\n', "-a", "j >= 0")
    assert status == 0
    assert rows == [{"id": name, "result": "0", "cost": 1, "stop": "settled"} for name in (1, "b")]


def test_files_as_people_save_them(batch):
    _, rows = batch('\ufeff{"expr": "größe + 0"}\r\n\r\n \t\r\n\tx - x  \r\n{"expr": "y", "assume": "y > 0"}')
    assert [(row["id"], row["result"]) for row in rows] == [(1, "größe"), (4, "0"), (5, "y")]


def test_an_empty_batch(batch):
    assert batch("") == batch("\ufeff\r\n") == (0, [])


def test_ids_are_echoed(batch):
    ids = ["[bold]", "", "a\nb", "é\u2028", "\ud800", 0, 0, -1.5, 2**70, None, False, [1, {"k": "v"}]]
    _, rows = batch("".join(json.dumps({"id": name, "expr": "x"}) + "\n" for name in ids))
    assert [repr(row["id"]) for row in rows] == list(map(repr, ids))


@pytest.mark.parametrize(
    ("line", "name", "message"),
    [
        (b'{"id": "a", "expr": ', 2, "bad JSON at column"),
        (b'{"id": NaN, "expr": "x"}', 2, "not finite"),
        (b'{"id": ' + b"[" * 100_000, 2, "bad JSON"),
        (b'{"id": "a"}', "a", 'no "expr"'),
        (b'{"id": "a", "expr": 3}', "a", '"expr" must be a string'),
        (b'{"expr": "x", "assume": [true]}', 2, '"assume" must be a list of strings'),
        (b'{"expr": "x", "assume": {"x > 0": 1}}', 2, '"assume" must be a list of strings'),
        (b"caf\xe9 + 1", 2, "byte 4 (0xe9) is not UTF-8"),
        (b"x / 2", 2, "truncdiv"),
        (b"[1, 2]", 2, ""),
        (b'{"expr": "x", "assume": ["x < 0", "x > 0"]}', 2, ""),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_spoils_no_other(batch, line, name, message):
    status, (before, bad, after) = batch(b"x - x\n" + line + b"\ny + 0\n")
    assert (status, before["result"], after["result"]) == (1, "0", "y")
    assert bad == {"id": name, "error": bad["error"]}
    assert bad["error"].startswith("line 2: ")
    assert message in bad["error"]
    assert "internal error" not in bad["error"]


def test_an_overlong_line_is_skipped_whole(batch, monkeypatch):
    monkeypatch.setattr(batch_file, "MAX_FILE_BYTES", 10)
    _, (bad, after) = batch("x + " * 20 + "x\ny\n")
    assert "longer than the limit" in bad["error"]
    assert (after["id"], after["result"]) == (2, "y")


def test_plain_output_keeps_a_failed_lines_place(cli):
    Path("batch").write_text("x - x\nx +\ny\n")
    status, out, err = cli("simplify", "--batch", "batch")
    assert (status, out) == (1, "0\n<error>\ny\n")
    assert err.startswith("error: line 2: ")


@pytest.mark.parametrize(("claim", "status"), [("x <= x", 0), ("x < x", 1), ("x < y", 1), ("x <", 1)])
def test_a_batch_of_claims_succeeds_only_if_all_are_true(batch, claim, status):
    got, rows = batch(f"{claim}\nx % 4 < 4\n", command="prove")
    assert (got, rows[1]) == (status, {"id": 2, "verdict": "true"})


@pytest.mark.parametrize("flags", [["-a", "x >"], ["--jobs", "0"]])
def test_a_bad_flag_fails_the_whole_batch(cli, flags):
    Path("batch").write_text("x\n")
    assert cli("simplify", "--batch", "batch", *flags)[:2] == (2, "")


def test_jobs_keep_the_order(batch):
    content = "".join(f"x + {k} - x\n" if k % 50 else "x +\n" for k in range(350))
    assert batch(content, "--jobs", "2", "--effort", "fast") == batch(content, "--effort", "fast")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("read", [1, 5, 1000])
def test_line_ends_and_comments(batch, monkeypatch, newline, read):
    monkeypatch.setattr(batch_file, "_READ_BYTES", read)
    _, rows = batch(newline.join(["# Größe", "x + 0  # a note", "", "-y", ""]))
    assert [(row["id"], row["result"]) for row in rows] == [(2, "x"), (4, "-y")]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_one_error(cli, encoding):
    Path("batch").write_text("x + 0\ny + 0\n", encoding=encoding)
    status, out, err = cli("simplify", "--batch", "batch")
    assert (status, out, err.count("save the file as UTF-8")) == (2, "", 1)


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ('[{"expr": "x"}]', "on a line of its own"),
        ('{"expr": "x"},', "no comma after it"),
        ('{"expr": "x",}', "comma"),
        ("{'expr': 'x'}", 'double quotes (")'),
        ("{", "on one line"),
        ("x\0", "zero byte"),
    ],
)
def test_a_bad_line_names_its_fix(batch, line, fix):
    assert fix in batch("x\n" + line)[1][1]["error"]
