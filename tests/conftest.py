import pytest


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    """Output must not depend on who runs the tests. Loading readline exports COLUMNS, which workers then inherit."""
    for name in ("COLUMNS", "FORCE_COLOR", "NO_COLOR", "QUOTIENT_TRACEBACK"):
        monkeypatch.setenv(name, "")  # readline goes behind os.environ's back, so there may be nothing to delete yet
        monkeypatch.delenv(name)
