"""3DGS stores the logarithm of each scale and the logit of each opacity, as it trains them."""

from __future__ import annotations

import numpy as np

from ...support.arrays import Array


def sigmoid(logits: Array) -> Array:
    return 1 / (1 + np.exp(-logits))


def logit(opacities: Array) -> Array:
    """Finite, and within 1e-7 of the opacity once activated."""
    clipped = np.clip(opacities.astype(np.float64), 1e-30, 1 - 1e-8)
    return np.log(clipped / (1 - clipped))


def log(scales: Array) -> Array:
    """Finite even for a scale of zero."""
    return np.log(np.maximum(scales, np.float32(1e-30)), dtype=np.float64)
