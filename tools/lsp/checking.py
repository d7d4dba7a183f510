"""Running the checking process, within a limit on time."""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE

from quotient.ir import limits
from quotient.rules.loader import Draft
from quotient.tools.lsp.findings import Finding


async def check(draft: Draft, rules: list[str], seconds: float, report: Callable[[Finding], None]) -> None:
    """Report the verdicts of some rules, then all else that is found of a draft. Cancelling ends the process."""
    request = {"sources": [(source.name, source.text, source.path) for source in draft.sources], "rules": rules}
    # Without -P, a Python file in the editor's folder could be imported in place of a module of that name.
    command = [sys.executable, "-P", "-m", "quotient.tools.lsp.worker"]
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=limits.MAX_FILE_BYTES)
    assert process.stdin and process.stdout
    try:
        async with asyncio.timeout(seconds):
            process.stdin.write(json.dumps(request).encode() + b"\n")
            async for line in process.stdout:
                report(Finding(*json.loads(line)))
            if status := await process.wait():
                report(Finding("stopped", f"the check ended with status {status}: see the server's log"))
    except TimeoutError:
        hint = "hint: run `quotient check`, or start the server with a larger `--timeout`"
        report(Finding("stopped", f"the check was stopped after {seconds:g} s, so some results are missing\n{hint}"))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        process.stdin.close()
        await process.wait()
