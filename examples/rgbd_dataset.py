"""Drives a robot's depth camera through a scene, and saves what it sees as a TUM RGB-D dataset.

python examples/rgbd_dataset.py dataset/ --frames 60
python examples/rgbd_dataset.py dataset/ --scene room.ply --calibration camera.yaml

The scene is in metres, with z up.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import gsplat_nano as gn

KINECT = gn.Camera(640, 480, fx=525, fy=525)  # TUM's default calibration
RATE = 30  # frames a second
LEVELS_PER_METRE = 5000  # TUM's depth scale

# A robot has x forward, y left and z up. Its camera has x right, y down and z forward.
CAMERA_TO_ROBOT = np.array([[0, 0, 1, 0.1], [-1, 0, 0, 0], [0, -1, 0, 0.6], [0, 0, 0, 1]])


def robot_to_map(seconds):
    """Sidles around the origin, facing it. Put your planner's or simulator's pose here."""
    heading = np.pi / 2 + 0.3 * seconds
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", heading).as_matrix()
    pose[:3, 3] = -3.5 * pose[:3, 0]
    return pose


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="must not exist yet")
    parser.add_argument("--scene")
    parser.add_argument("--calibration", help="from ROS, Kalibr or OpenCV")
    parser.add_argument("--frames", type=int, default=30)
    options = parser.parse_args()
    folder = options.folder
    if folder.exists():
        parser.error(f"{folder} exists already. Name a new folder.")

    if options.scene:
        scene = gn.load(options.scene)
    else:
        scene = gn.demo_scene().transformed(gn.transform_matrix(rotate=(-90, 0, 0)))  # to z up
    camera = gn.load_calibration(options.calibration) if options.calibration else KINECT

    folder.mkdir(parents=True)
    lists = {"rgb": [], "depth": [], "groundtruth": []}
    with gn.Renderer(scene) as renderer:
        for seconds in np.arange(options.frames) / RATE:
            pose = robot_to_map(seconds) @ CAMERA_TO_ROBOT
            rgb, depth, _ = renderer.render_rgbd(camera.with_pose(pose))

            stamp = f"{seconds:.6f}"
            gn.save_image(rgb, folder / "rgb" / f"{stamp}.png")
            gn.save_depth(depth, folder / "depth" / f"{stamp}.png", LEVELS_PER_METRE)
            for part in ("rgb", "depth"):
                lists[part].append(f"{stamp} {part}/{stamp}.png\n")
            xyz_xyzw = [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]
            lists["groundtruth"].append(f"{stamp} {' '.join(f'{v:.6f}' for v in xyz_xyzw)}\n")

    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("".join(lines))
    print(f"Wrote {options.frames} frames to {folder}.")


if __name__ == "__main__":
    main()
