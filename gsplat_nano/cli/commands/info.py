from __future__ import annotations

import json
from typing import Any

import click

from .. import options
from ..messages import one_line
from ..scene_cameras import cameras_saved_with


@click.command()
@click.argument("source", metavar="SCENE")
@click.option("--sh-degree", type=click.IntRange(0), help="Load no higher SH degree than this.")
@options.as_json
def info(source: str, sh_degree: int | None, as_json: bool) -> None:
    """Describes a scene, or lists the members of a zip archive.

    \b
    Examples:
      gsplat-nano info scene.ply
      gsplat-nano info output/garden --json
      gsplat-nano info https://example.org/models.zip
    """
    from ...io.scenes import load
    from ...io.sources import archive_members, is_archive
    from ...summary import summarise, summary_rows

    if is_archive(source):
        if sh_degree is not None:
            raise click.UsageError("--sh-degree is for a scene. Name one, as in ARCHIVE::MEMBER.")
        members = archive_members(source)
        report: dict[str, Any] = {"members": members}
        lines = [f"{size:>15,}  {name}" for name, size in members.items()]
    else:
        scene = load(source, sh_degree)
        report = summarise(scene, cameras_saved_with(source) if scene.up is None else [])
        lines = [f"{label:<11} {text}" for label, text in summary_rows(report)]
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(map(one_line, lines)))
