"""Imitates opacity above 1, in formats that cannot store it, with copies of an opaque splat.

Level-of-detail tools give such opacities to merged splats, which makes them solid almost to their
edge. Clamping the opacity to 1 would open holes between them.
"""

from __future__ import annotations

import numpy as np

from ... import spec
from ...scene import Scene

_MAX_COPIES = 4  # more gain little, and the file grows with them
_TOLERANCE = 0.1  # an opacity this close above a whole number gets no further copy


def as_opaque_copies(scene: Scene, limit: float) -> Scene:
    """For the splats with opacity above `limit`. Each keeps its row, and added copies come last."""
    is_above = scene.opacities > limit
    opacities = np.where(is_above, scene.opacities, np.float32(1))
    max_copies = min(_MAX_COPIES, spec.MAX_SPLATS // len(scene))
    copies = np.minimum(np.ceil(opacities - _TOLERANCE), max_copies).astype(np.intp)
    # Keep the integral of alpha over the image. In units of one opaque splat's, it is 1 + ln(o)
    # for opacity o, and 1 + 1/2 + ... + 1/n for n opaque copies that are blended.
    harmonic = np.cumsum(1 / np.arange(1, max_copies + 1, dtype=np.float32))
    growth = np.sqrt((1 + np.log(opacities)) / harmonic[copies - 1])
    clamped = scene._derive(
        f"replaced opacity above {limit:.3g} with opaque copies",
        scales=scene.scales * growth[:, None],
        opacities=np.where(is_above, np.float32(1), scene.opacities),
    )
    rows = np.arange(len(scene))
    copied = clamped[np.concatenate([rows, rows.repeat(copies - 1)])]
    return Scene._adopt(**{**copied.__getstate__(), "provenance": clamped.provenance})
