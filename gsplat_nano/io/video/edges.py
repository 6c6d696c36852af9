"""Keeps a lossy codec from drawing a dark fringe round what is on a transparent background."""

from __future__ import annotations

import numpy as np

from ...support.arrays import Array

_REACH = 8  # pixels; the size of a codec's blocks


def with_bled_edges(pixels: Array) -> Array:
    """Gives transparent pixels the colours near them. RGB is returned as it is.

    VP8 and VP9 store colour apart from alpha, in blocks and with chroma at half size. The black
    under the transparent pixels would run into an edge.
    """
    from PIL import Image

    if pixels.shape[2] == 3:
        return pixels
    image = Image.fromarray(pixels)
    is_shown = image.getchannel("A").point(lambda alpha: 255 * (alpha > 0))
    image.putalpha(is_shown)  # Pillow weights by it when it resizes
    blurred = image.reduce(_REACH).resize(image.size, Image.Resampling.BILINEAR)
    bled = np.array(Image.composite(image, blurred, is_shown))
    bled[..., 3] = pixels[..., 3]
    return bled
