"""Scans a scene with a spinning lidar, and saves the returns as a point cloud in the scene's frame.

python examples/lidar_scan.py cloud.ply
python examples/lidar_scan.py cloud.ply --scene room.ply --position 0 0 0.5 --rings 32

The scene is in metres, with z up.
"""

import argparse
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement

import gsplat_nano as gn

# A lidar has x forward, y left and z up. A camera has x right, y down and z forward.
CAMERA_TO_LIDAR = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def lidar(rings, columns, lowest, highest):
    """A pixel for each beam. The rings are evenly spaced, from `highest` degrees to `lowest`."""
    fx = columns / (2 * np.pi)  # pixels a radian
    fy = (rings - 1) / np.radians(highest - lowest) if rings > 1 else fx
    horizon = 0.5 + fy * np.radians(highest)
    return gn.Camera(columns, rings, fx, fy, cy=horizon, lens="equirectangular")


def save_cloud(points, colors, path):
    columns = [*points.astype(np.float32).T, *colors.T]
    vertices = np.rec.fromarrays(columns, names="x,y,z,red,green,blue")
    PlyData([PlyElement.describe(vertices, "vertex")]).write(path)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cloud", type=Path, help="must not exist yet")
    parser.add_argument("--scene")
    parser.add_argument("--position", type=float, nargs=3, default=(0.3, -0.3, 0.5))
    parser.add_argument("--rings", type=int, default=128)
    parser.add_argument("--columns", type=int, default=1024)
    parser.add_argument(
        "--elevation", type=float, nargs=2, default=(-45, 45), metavar=("LOWEST", "HIGHEST")
    )
    options = parser.parse_args()
    if options.cloud.exists():
        parser.error(f"{options.cloud} exists already. Name a new file.")

    if options.scene:
        scene = gn.load(options.scene)
    else:
        scene = gn.demo_scene().transformed(gn.transform_matrix(rotate=(-90, 0, 0)))  # to z up
    pose = gn.transform_matrix(translate=options.position) @ CAMERA_TO_LIDAR
    camera = lidar(options.rings, options.columns, *options.elevation).with_pose(pose)

    # A beam is much thinner than a pixel, so splats must not be widened to fill one.
    with gn.Renderer(scene, dilation=0) as renderer:
        rgb, ranges, _ = renderer.render_rgbd(camera)
    returned = ranges > 0
    save_cloud(camera.unproject(ranges)[returned], rgb[returned], options.cloud)
    print(f"Wrote the returns of {returned.sum():,} of {returned.size:,} beams to {options.cloud}.")


if __name__ == "__main__":
    main()
