"""Options that several commands take."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, TypeVar

import click

from ..spec import PHOTOGRAPH_SIDE

_Command = TypeVar("_Command", bound=Callable[..., Any])

FPS = 30  # of a video
_AXES = {"x": (1.0, 0.0, 0.0), "y": (0.0, 1.0, 0.0), "z": (0.0, 0.0, 1.0)}


class _Count(click.IntRange):
    name = "integer"  # or click says that "50k" is "not a valid integer range"


COUNT = _Count(1)
SCENE_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def _three_numbers(text: str) -> tuple[float, ...]:
    x, y, z = map(float, text.replace(",", " ").split())
    return x, y, z


def _parse_color(ctx: click.Context, option: click.Parameter, text: str) -> tuple[float, ...]:
    with suppress(ValueError):
        if not text.lstrip(" +-.")[:1].isdigit():
            from PIL import ImageColor

            return tuple(level / 255 for level in ImageColor.getrgb(text)[:3])
        color = _three_numbers(text)
        if all(0 <= channel <= 1 for channel in color):
            return color
    raise click.BadParameter(f"{text!r} is not a colour name, '#rrggbb', or R,G,B in 0..1.")


def _parse_direction(ctx: click.Context, option: click.Parameter, text: str | None) -> Any:
    if text is None:
        return None
    if axis := _AXES.get(text.lower().lstrip("+-")):
        return tuple(-value for value in axis) if text.startswith("-") else axis
    try:
        return _three_numbers(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not an axis such as z or -y, or X,Y,Z.") from None


def antialias(default: str) -> Callable[[_Command], _Command]:
    """`default` ends the help: it says when the command antialiases unasked."""
    return click.option(
        "--antialias/--no-antialias",
        default=None,
        help=f"Use the filter nearest to supersampling, or else the trainer's. {default}",
    )


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
backend = click.option(
    "--backend",
    type=click.Choice(["auto", "cuda", "numpy"]),
    default="auto",
    help="auto, the default, uses the GPU if it can.",
)
background = click.option(
    "--background",
    metavar="COLOUR",
    default="0,0,0",
    callback=_parse_color,
    help="A name, #rrggbb, or R,G,B in 0..1. Black by default.",
)
cameras = click.option(
    "--cameras",
    "camera_source",
    metavar="SOURCE",
    help="cameras.json, transforms.json, camera_path.json, a COLMAP model, or a TUM or EuRoC "
    "trajectory.",
)
calibration = click.option(
    "--calibration",
    metavar="SOURCE",
    help="A lens, as YAML from ROS, Kalibr, EuRoC or OpenCV. FILE::cam1 picks a camera.",
)
dataparser = click.option(
    "--dataparser",
    metavar="SOURCE",
    help="nerfstudio's dataparser_transforms.json, if not beside the cameras or the scene.",
)
near = click.option(
    "--near",
    type=click.FloatRange(0, min_open=True),
    help="Leave out every splat nearer than this. Trainers draw with 0.2.",
)
time = click.option(
    "--time",
    type=click.FloatRange(0, 1),
    help="The instant of a dynamic scene. By default each camera's own, or 0.",
)
width = click.option("--width", type=COUNT, help="In pixels. Alone, it keeps the aspect.")
height = click.option("--height", type=COUNT, help="In pixels. Alone, it keeps the aspect.")
up = click.option(
    "--up",
    metavar="AXIS",
    callback=_parse_direction,
    help="Which way is up, if that is guessed wrongly: z, -y and so on, or X,Y,Z.",
)
splats = click.option("--splats", type=COUNT, default=50_000, show_default=True, help="At most.")
scene_output = click.option(
    "-o",
    "--output",
    required=True,
    type=SCENE_FILE,
    help="A scene file, such as scene.ply. `convert --help` lists the formats.",
)
sheet = click.option("--sheet", metavar="PICTURE", help="Write the views side by side.")
longest_side = click.option(
    "--longest-side",
    type=COUNT,
    default=PHOTOGRAPH_SIDE,
    show_default=True,
    help="Larger photographs are shrunk to this.",
)
