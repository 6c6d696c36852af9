"""Compares a benchmark with the frame rates published for a Jetson Nano."""

from __future__ import annotations

from textwrap import indent
from typing import Any

from gsplat_nano.board.tables import bench_table, doctor_table

# A port of Inria's rasterizer, drawing the Tanks and Temples scene "train".
PUBLISHED_SIZE = (863, 480)
PUBLISHED_FPS_OF_SPLATS = {742_000: 2.7, 50_000: 17}


def report(doctor: dict[str, Any], bench: dict[str, Any]) -> str:
    """Markdown, from the JSON of the two commands."""
    size = "{}x{}".format(*PUBLISHED_SIZE)
    sizes = ", ".join(f"{width}x{height}" for width, height in sorted(_timed_sizes(bench)))
    lines = [
        "# gsplat-nano benchmark",
        "",
        "![The first timed view](view.png)",
        "",
        "| Run | Splats | Size | FPS |",
        "|---|---|---|---|",
        f"| **This one** | {bench['splats']:,} | {sizes} | **{bench['fps']:.1f}** |",
        *(
            f'| Published: Inria\'s rasterizer on a Nano, "train" | {splats:,} | {size} | {fps} |'
            for splats, fps in PUBLISHED_FPS_OF_SPLATS.items()
        ),
        "",
        *(f"- {caveat}" for caveat in _caveats(bench)),
        "",
        "## Bench",
        "",
        indent(bench_table(bench), "    "),  # as code, so that names stay text
        "",
        "## Doctor",
        "",
        indent(doctor_table(doctor), "    "),
    ]
    return "\n".join(lines) + "\n"


def _timed_sizes(bench: dict[str, Any]) -> set[tuple[int, int]]:
    return {(view["width"], view["height"]) for view in bench["views"] if view["median_ms"]}


def _caveats(bench: dict[str, Any]) -> list[str]:
    caveats = []
    if round(bench["splats"], -3) in PUBLISHED_FPS_OF_SPLATS:
        caveats.append(
            "The scene has as many splats as a published one. The figures compare only if it is"
            ' "train" from Tanks and Temples, seen from its own cameras.'
        )
    else:
        caveats.append("This is not the published scene, so the figures do not compare directly.")
    if _timed_sizes(bench) != {PUBLISHED_SIZE}:
        caveats.append("The image size is not the published one.")
    if bench.get("target_fps"):
        caveats.append("To hold its rate, this run may draw fewer splats and pixels than listed.")
    if not (bench["jetson"] and bench["jetson"]["is_nano"]):
        caveats.append("This machine is not a Jetson Nano.")
    if bench["backend"] != "cuda":
        caveats.append("These frames were drawn by the CPU, not by a GPU.")
    return caveats
