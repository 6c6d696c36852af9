"""What `render` draws for each view: colour, with or without alpha, and depth."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import tee
from typing import TYPE_CHECKING, Iterable, Iterator

import click

from .messages import warn
from .pictures import PICTURE_SUFFIXES

if TYPE_CHECKING:
    from ..camera import Camera
    from ..renderer import Renderer
    from ..support.arrays import Array

_EMPTY_SHARE = 0.01  # a picture with fewer pixels off the background shows almost nothing
_SAMPLED_ROWS = 48  # enough to judge that by
_LARGEST_LEVEL = 2**16 - 1


@dataclass
class Depth:
    """Turns depths into what their files hold: floats, 16-bit levels or colours."""

    kind: str
    scale: float | None
    is_colored: bool
    _farthest_lost: float = 0

    def __post_init__(self) -> None:
        from ..support.arrays import positive_number

        if self.scale is not None:
            positive_number("--depth-scale", self.scale)
            if self.is_colored:
                raise click.UsageError("Give --depth-scale or --depth-colors, not both.")

    @property
    def suffixes(self) -> tuple[str, ...]:
        if self.is_colored:
            return PICTURE_SUFFIXES
        return (".png",) if self.scale else (".npy",)

    def encode(self, depth: Array) -> Array:
        import numpy as np

        from ..io.colormaps import depth_colors

        if self.is_colored:
            return depth_colors(depth)[0]
        if self.scale is None:
            return depth
        levels = np.maximum(np.rint(depth.astype(np.float64) * self.scale), depth > 0)
        if levels.max() > _LARGEST_LEVEL:
            self._farthest_lost = max(self._farthest_lost, float(depth.max()))
            levels[levels > _LARGEST_LEVEL] = 0  # as a depth camera marks what is out of its range
        return levels.astype(np.uint16)

    def warn_of_losses(self) -> None:
        if self.scale and self._farthest_lost:
            fitting = float(f"{0.99 * _LARGEST_LEVEL / self._farthest_lost:.3g}")  # never above
            warn(
                f"Depths beyond {_LARGEST_LEVEL / self.scale:.4g} do not fit 16 bits, and are "
                f"written as 0 (no reading). --depth-scale {fitting:g} or .npy holds them all."
            )


def draw_layers(
    renderer: Renderer,
    shots: Iterable[tuple[Camera, float]],
    background: tuple[float, ...],
    alpha: bool = False,
    depth: Depth | None = None,
) -> Iterator[Array]:
    """The picture for each camera and time, followed by its depth if that is wanted."""
    levels = [255 * channel for channel in background]
    if alpha or depth:
        frames = (_layers(renderer, camera, time, alpha, depth) for camera, time in shots)
    else:
        left, right = tee(shots)
        images = renderer.render_many((shot[0] for shot in left), (shot[1] for shot in right))
        frames = ([image] for image in images)
    empty = total = 0
    for layers in frames:
        total += 1
        step = min(layers[0].shape[:2]) // _SAMPLED_ROWS + 1
        sample = layers[0][::step, ::step]
        shown = sample[..., 3] > 2 if alpha else (abs(sample - levels) > 2).any(axis=2)
        empty += bool(shown.mean() < _EMPTY_SHARE)
        yield from layers
    if depth:
        depth.warn_of_losses()
    if empty:
        warn(
            f"{empty} of {total} pictures show almost nothing. Likely causes: the cameras "
            "belong to another scene; the scene was moved or converted to other axes after "
            "training; or it is a nerfstudio export, which needs --dataparser."
        )


def _layers(
    renderer: Renderer, view: Camera, time: float, alpha: bool, depth: Depth | None
) -> list[Array]:
    frame = renderer.render_rgbd(view, time, depth.kind if depth else "median")
    # Drawn again as floats: 8 bits divided by a small alpha would be noise.
    picture = _rgba(renderer.render(view, time, "float32"), frame.alpha) if alpha else frame.rgb
    return [picture, depth.encode(frame.depth)] if depth else [picture]


def _rgba(over_black: Array, alpha: Array) -> Array:
    """Not premultiplied. numpy is slow along an axis of three, so it goes channel by channel."""
    import numpy as np

    rgba = np.empty((*alpha.shape, 4), np.uint8)
    gain = 255 / np.maximum(alpha, 1e-6)
    for channel in range(3):
        rgba[..., channel] = (over_black[..., channel] * gain + 0.5).clip(0, 255)
    rgba[..., 3] = 255 * alpha + 0.5
    return rgba
