from __future__ import annotations

import json
from dataclasses import asdict

import click

from . import options


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Checks this machine, and gives the fix for whatever is wrong.

    It compiles the kernels, draws a frame on the GPU and compares it with numpy's. The exit status
    is 1 if a check fails; a warning only costs speed.

    \b
    Examples:
      gsplat-nano doctor
      gsplat-nano doctor --json
    """
    from ..board.checks import run_checks
    from ..board.tables import doctor_table

    checks = run_checks()
    ok = all(check.status != "fail" for check in checks)
    result = {"ok": ok, "checks": [asdict(check) for check in checks]}
    click.echo(json.dumps(result, indent=2) if as_json else doctor_table(result))
    raise SystemExit(0 if ok else 1)
