from __future__ import annotations

import json

import click

from .. import options


@click.command()
@click.option(
    "--all-kernels",
    is_flag=True,
    help="Compile every variant of each kernel, which is slow, and list the most that any takes.",
)
@options.as_json
def doctor(all_kernels: bool, as_json: bool) -> None:
    """Checks this machine, and gives the fix for whatever is wrong.

    It compiles the kernels, lists their registers and local memory, draws a frame on the GPU and
    compares it with numpy's. The exit status is 1 if a check fails; a warning only costs speed.

    \b
    Examples:
      gsplat-nano doctor
      gsplat-nano doctor --json
    """
    from ...board.checks import examine
    from ...board.tables import doctor_table

    result = examine(all_kernels)
    click.echo(json.dumps(result, indent=2) if as_json else doctor_table(result))
    raise SystemExit(0 if result["ok"] else 1)
