import gc

import pytest

# A full collection walks every test and every imported module, which takes most of a second. Young ones run as usual.
gc.set_threshold(*gc.get_threshold()[:2], 500)


@pytest.fixture(autouse=True)
def plain_terminal(monkeypatch):
    """Output must not depend on who runs the tests. Loading readline exports COLUMNS, which workers then inherit."""
    for name in ("COLUMNS", "FORCE_COLOR", "NO_COLOR", "QUOTIENT_TRACEBACK"):
        monkeypatch.setenv(name, "")  # readline goes behind os.environ's back, so there may be nothing to delete yet
        monkeypatch.delenv(name)
