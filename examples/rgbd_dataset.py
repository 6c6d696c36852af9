"""Drives a robot's depth camera through a scene, and saves what it sees as a TUM RGB-D dataset.

python examples/rgbd_dataset.py dataset/ --frames 60
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

import gsplat_nano as gn

# As OpenCV or ROS would give them.
K = [[525, 0, 319.5], [0, 525, 239.5], [0, 0, 1]]
WIDTH, HEIGHT, RATE = 640, 480, 30
LEVELS_PER_METRE = 5000  # TUM's depth scale

# A robot has x forward, y left and z up. Its camera has x right, y down and z forward.
CAMERA_TO_ROBOT = np.array([[0, 0, 1, 0.1], [-1, 0, 0, 0], [0, -1, 0, 0.6], [0, 0, 0, 1]])
# The demo scene has -y up. For a capture, this is also the place to scale it to metres.
SCENE_TO_MAP = [[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]]


def robot_to_map(seconds):
    """Sidles around the origin, facing it. Put your planner's or simulator's pose here."""
    heading = np.pi / 2 + 0.3 * seconds
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", heading).as_matrix()
    pose[:3, 3] = -3.5 * pose[:3, 0]
    return pose


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="must not exist yet")
    parser.add_argument("--frames", type=int, default=30)
    options = parser.parse_args()
    folder = options.folder
    if folder.exists():
        parser.error(f"{folder} exists already. Name a new folder.")
    folder.mkdir(parents=True)

    lists = {"rgb": [], "depth": [], "groundtruth": []}
    with gn.Renderer(gn.demo_scene().transformed(SCENE_TO_MAP)) as renderer:
        for seconds in np.arange(options.frames) / RATE:
            pose = robot_to_map(seconds) @ CAMERA_TO_ROBOT
            rgb, depth, _ = renderer.render_rgbd(gn.Camera.from_opencv(K, WIDTH, HEIGHT, pose))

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
