"""Shows pictures in IPython and notebooks."""

from __future__ import annotations

import base64
from html import escape
from typing import Any, Iterable, Mapping

import numpy as np

from ..errors import SplatError
from ..support.arrays import Array, evenly_spaced
from .colormaps import count_colors, depth_colors
from .images import checked_picture, encoded, on_host

_PANEL = (320, 320)
_SHOWN_VIEWS = 8


class Picture(np.ndarray):
    """An array that shows itself. Arithmetic and pickling give plain arrays."""

    def _repr_png_(self) -> bytes | None:
        """None for a slice that is no picture, which IPython then shows as text."""
        try:
            pixels = checked_picture("picture", self)
        except SplatError:
            return None
        return bytes(encoded(pixels, ".png")) if pixels.ndim == 3 else None

    def __array_wrap__(self, array: Any, *_: Any, **__: Any) -> Any:
        return np.asarray(array) if array.ndim else array[()]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def table(rows: Iterable[tuple[str, str]]) -> str:
    cell = '<td style="text-align: left">{}</td>'.format
    lines = (f"<tr>{cell(escape(label))}{cell(escape(text))}</tr>" for label, text in rows)
    return f"<table>{''.join(lines)}</table>"


def figure(pixels: Array, caption: str, largest: tuple[int, int] = _PANEL) -> str:
    """The picture is shrunk to `largest`, since it is stored in the notebook."""
    from PIL import Image

    image = Image.fromarray(pixels)
    image.thumbnail(largest)
    data = base64.b64encode(encoded(np.asarray(image), ".jpg")).decode()
    return (
        '<figure style="display: inline-block; margin: 4px">'
        f'<img src="data:image/jpeg;base64,{data}" alt="{escape(caption)}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )


def frame_html(layers: Mapping[str, Array]) -> str:
    """One view's "rgb", "depth", "alpha" and "ids", side by side."""
    figures = (figure(*_layer_picture(name, on_host(each))) for name, each in layers.items())
    return f"<div>{''.join(figures)}</div>"


def batch_html(layers: Mapping[str, Array | None]) -> str:
    """A few of a batch's views. Only those are copied from the GPU."""
    present = {name: each for name, each in layers.items() if each is not None}
    count = min(map(len, present.values()), default=0)
    shown = evenly_spaced(range(count), _SHOWN_VIEWS)
    return "".join(
        f"<p>View {index} of {count:,}</p>"
        + frame_html({name: each[index] for name, each in present.items()})
        for index in shown
    )


def _layer_picture(name: str, values: Array) -> tuple[Array, str]:
    if name == "depth":
        pixels, (far, near) = depth_colors(values)
        scale = f"{near:.3g} (bright) to {far:.3g} (dark)" if values.any() else "none"
        return pixels, f"depth: {scale}"
    if name == "ids":
        return count_colors(values + 1)[0], name
    return checked_picture(name, values), name
