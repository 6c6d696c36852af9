"""Writes cameras as each tool does, by other means than the readers use."""

import json
import struct

import numpy as np
from scipy.spatial.transform import Rotation

import gsplat_nano as gn

MODEL_IDS = {"SIMPLE_PINHOLE": 0, "PINHOLE": 1, "SIMPLE_RADIAL": 2, "RADIAL": 3, "OPENCV": 4}
MODEL_IDS.update({"OPENCV_FISHEYE": 5, "FULL_OPENCV": 6, "EQUIRECTANGULAR": 17})
MODEL_IDS.update({"SIMPLE_RADIAL_FISHEYE": 8, "RADIAL_FISHEYE": 9, "SIMPLE_FISHEYE": 14})
MODEL_IDS.update({"FISHEYE": 15, "FOV": 7, "THIN_PRISM_FISHEYE": 10, "EUCM": 16})


def ring(count=3):
    """Off-centre cameras around the origin."""
    lens = gn.Camera(64, 48, 60, 70, 30.5, 20.5)
    eyes = [(4 * np.sin(turn), -1 - turn, 4 * np.cos(turn)) for turn in range(count)]
    poses = [gn.Camera.look_at(eye, (0, 0, 0), (0.1, -1, 0), 8, 8, 60) for eye in eyes]
    return [
        gn.Camera(64, 48, lens.fx, lens.fy, lens.cx, lens.cy, pose.world_to_camera, name=f"{i}.jpg")
        for i, pose in enumerate(poses)
    ]


def assert_same_cameras(cameras, expected, tolerance=1e-9):
    assert len(cameras) == len(expected)
    for camera, other in zip(cameras, expected):
        for key in ("width", "height", "fx", "fy", "cx", "cy", "world_to_camera"):
            actual, wanted = getattr(camera, key), getattr(other, key)
            np.testing.assert_allclose(actual, wanted, tolerance, tolerance, err_msg=key)
        assert camera.lens == other.lens


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def opengl_pose(camera):
    right, down, forward, position = camera.camera_to_world.T
    return np.column_stack([right, -down, -forward, position])


def inria(cameras):
    return [
        {
            "img_name": camera.name,
            "position": camera.position.tolist(),
            "rotation": camera.world_to_camera[:3, :3].T.tolist(),
            **{key: getattr(camera, key) for key in ("width", "height", "fx", "fy", "cx", "cy")},
        }
        for camera in cameras
    ]


def transforms(cameras, **extra):
    first = cameras[0]
    frames = [
        {"file_path": f"images/{camera.name}", "transform_matrix": opengl_pose(camera).tolist()}
        for camera in cameras
    ]
    lens = {"fl_x": first.fx, "fl_y": first.fy, "cx": first.cx, "cy": first.cy}
    return {"w": first.width, "h": first.height, **lens, "frames": frames, **extra}


def camera_path(cameras, **extra):
    frames = [{"camera_to_world": opengl_pose(c).ravel().tolist(), "fov": 90} for c in cameras]
    return {"render_width": 64, "render_height": 48, "camera_path": frames, **extra}


def write_colmap(folder, cameras, suffix, model="PINHOLE", parameters=None):
    """One shared lens. The images are listed backwards, and the last has no keypoints."""
    first = cameras[0]
    parameters = parameters or (first.fx, first.fy, first.cx, first.cy)
    images = []
    for index, camera in reversed(list(enumerate(cameras))):
        x, y, z, w = Rotation.from_matrix(camera.world_to_camera[:3, :3].copy()).as_quat()
        pose = (w, x, y, z, *camera.world_to_camera[:3, 3])
        images.append((10 * index, pose, camera.name, [(1.5, 2.5, -1), (3, 4, 5)] * (index % 100)))

    if suffix == ".bin":
        lenses = struct.pack("<QIiQQ", 1, 7, MODEL_IDS[model], first.width, first.height)
        lenses += struct.pack(f"<{len(parameters)}d", *parameters)
        records = struct.pack("<Q", len(images))
        for image_id, pose, name, keypoints in images:
            records += struct.pack("<I7dI", image_id, *pose, 7) + name.encode() + b"\0"
            records += struct.pack("<Q", len(keypoints))
            records += b"".join(struct.pack("<ddq", *keypoint) for keypoint in keypoints)
    else:
        lenses = b"# Cameras\n" + _line(7, model, first.width, first.height, *parameters)
        records = b"# Images\n" + b"".join(
            _line(image_id, *pose, 7, name) + _line(*sum(keypoints, ()))
            for image_id, pose, name, keypoints in images
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"cameras{suffix}").write_bytes(lenses)
    (folder / f"images{suffix}").write_bytes(records)
    return folder


def _line(*words):
    return (" ".join(map(str, words)) + "\n").encode()


def picture(scene, camera):
    image = gn.Renderer(scene, backend="numpy").render(camera)
    assert image.std() > 10
    return image


def random_pose(seed, reach=1):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.random(random_state=seed).as_matrix()
    pose[:3, 3] = np.random.RandomState(seed).normal(size=3) * reach
    return pose
