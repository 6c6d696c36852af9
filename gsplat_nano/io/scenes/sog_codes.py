"""What the bytes of a SOG's positions, rotations and opacities stand for, in both directions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...support.arrays import Array, lengths
from .packing import drop_largest, restore_largest, to_bytes

PALETTE_ROW = 64  # entries in each row of the centroid image
USUAL_PALETTE = 65536  # entries, which is all that version 2 can label
MAX_POSITION_CODE = 65535

_OPAQUE_CODE = 204  # in version 3, whose higher codes are opacities above 1
MAX_OPACITY = (255 / _OPAQUE_CODE) ** 2


class PositionBounds(NamedTuple):
    """Positions are even steps of a signed logarithm, between these bounds for each axis."""

    low: Array  # (3, 1)
    high: Array

    @classmethod
    def between(cls, least: Array, greatest: Array) -> PositionBounds:
        return cls(_signed_log(least)[:, None], _signed_log(greatest)[:, None])

    def encode(self, means: Array) -> Array:
        """(3, N) 16-bit codes for (N, 3) positions."""
        fractions = (_signed_log(means.T) - self.low) / np.maximum(self.high - self.low, 1e-300)
        return np.rint(MAX_POSITION_CODE * fractions.clip(0, 1)).astype(np.uint16)

    def decode(self, codes: Array) -> Array:
        logs = self.low + (self.high - self.low) / MAX_POSITION_CODE * codes
        return np.copysign(np.expm1(np.abs(logs)), logs).T.astype(np.float32)


def _signed_log(values: Array) -> Array:
    return np.copysign(np.log1p(np.abs(values), dtype=np.float64), values)


def encode_quats(quats: Array, version: int) -> Array:
    """(channels, N) bytes.

    A step turns a splat more in some directions than in others, so the nearest bytes are not always
    the nearest rotation. Each of the three is also tried rounded the other way.
    """
    exact = _unrounded_quats(quats, version)
    nearest = to_bytes(exact)
    candidates = np.stack([nearest] * 4)
    for channel in range(3):
        other_way = np.sign(exact[channel] - nearest[channel])
        candidates[1 + channel, channel] = to_bytes(nearest[channel] + other_way)
    wanted = quats.T.copy()
    errors = [_squared_distances(decode_quats(codes, version).T, wanted) for codes in candidates]
    return candidates[np.argmin(errors, axis=0), :, np.arange(len(quats))].T


def _squared_distances(these: Array, those: Array) -> Array:
    """Between (4, N) quaternions, of which q and -q are the same rotation."""
    return np.minimum(np.square(these - those).sum(axis=0), np.square(these + those).sum(axis=0))


def _unrounded_quats(quats: Array, version: int) -> Array:
    """Version 3 stores a rotation vector, of length angle / pi."""
    if version < 3:
        largest, others = drop_largest(quats)
        return np.vstack([127.5 * (others + 1), 252 + largest])
    w, xyz = quats[:, 0], quats[:, 1:]
    angle = np.arctan2(lengths(xyz), np.abs(w)) / (np.pi / 2)
    return 128 + 127 * np.copysign(1, w) * xyz.T / _sine_ratio(angle)


def decode_quats(rgba: Array, version: int) -> Array:
    if version < 3:
        quats = restore_largest(rgba[3] & 3, rgba[:3].astype(np.float32) * (2 / 255) - 1)
        quats[rgba[3] < 252] = (1, 0, 0, 0)
        return quats
    axis = (rgba[:3].astype(np.float32) - 128) / 127
    angle = np.sqrt((axis * axis).sum(axis=0))
    return np.vstack([np.cos(np.pi / 2 * angle), axis * _sine_ratio(angle)]).T


def _sine_ratio(angle: Array) -> Array:
    """The length of a quaternion's xyz over that of its rotation vector."""
    return np.pi / 2 * np.sinc(angle / 2)


def encode_opacities(opacities: Array, version: int) -> Array:
    return to_bytes(255 * opacities if version < 3 else _OPAQUE_CODE * np.sqrt(opacities))


def opacity_codebook(version: int) -> Array:
    codes = np.arange(256, dtype=np.float32)
    return codes / 255 if version < 3 else (codes / _OPAQUE_CODE) ** 2
