"""A camera at the origin for each kind of lens."""

import numpy as np

import gsplat_nano as gn

EUROC = (-0.28340811, 0.07395907, 0.00019359, 1.76187114e-05)
TUM_VI = (0.0034823894, 0.0007150348, -0.0020532361, 0.0002029367)
RATIONAL = (0.5, -2.7, 0.0008, -0.0003, 1.6, 0.38, -2.5, 1.53)
EVERY_TERM = (-0.2, 0.05, 0.002, -0.003, -0.004, 0.02, 0.003, 0.001, 0.004, -0.001, -0.003, 0.0005)


def cameras(width=96):
    """By name."""

    def made(focal, distortion=None, lens="pinhole"):
        size, centre = (width, width * 2 // 3), (0.49 * width, 0.345 * width)
        focals = focal * width, 1.03 * focal * width
        return gn.Camera(*size, *focals, *centre, distortion=distortion, lens=lens)

    return {
        "barrel": made(0.61, EUROC),
        "pincushion": made(0.7, (0.2, 0.05, 0, 0, 0.01)),
        "rational": made(0.6, RATIONAL),
        "prism": made(0.7, EVERY_TERM),
        "tilted": made(0.7, (*EVERY_TERM, 0.06, -0.04)),
        "folding": made(0.7, (-0.3, 0, 0, 0)),
        "fisheye": made(0.37, TUM_VI, "fisheye"),
        "fisheye, all round": made(0.17, None, "fisheye"),
        "fisheye, folding": made(0.4, (-0.15, 0, 0, 0), "fisheye"),
        "panorama": gn.Camera.panorama(width, np.eye(4)),
        "more than a panorama": made(0.15, None, "equirectangular"),
        "part of a panorama": made(0.55, None, "equirectangular"),
        "orthographic": made(0.17, None, "orthographic"),
    }
