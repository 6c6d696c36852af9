"""Small datasets on disk, whose photographs are renders of a known scene."""

import struct

import numpy as np
from PIL import Image

import gsplat_nano as gn
from tests.io.cameras import files
from tests.views.shapes import cloud

SCENE = cloud(300)
POINTS = SCENE.means.astype(np.float64)
POINT_COLORS = np.rint(SCENE.colors * 255).astype(np.uint8)


def cameras(count):
    turns = np.linspace(0, 6, count)
    eyes = np.column_stack([6 * np.sin(turns), np.cos(3 * turns), 6 * np.cos(turns)])
    poses = (gn.Camera.look_at(eye, (0, 0, 0), (0, -1, 0), 8, 8, 60) for eye in eyes)
    return [
        gn.Camera(64, 48, 60, 70, 30.5, 20.5, pose.world_to_camera, name=f"{index:02d}.png")
        for index, pose in enumerate(poses)
    ]


def write_photographs(folder, views):
    (folder / "images").mkdir(parents=True)
    renderer = gn.Renderer(SCENE, "numpy")
    for camera in views:
        Image.fromarray(renderer.render(camera)).save(folder / "images" / camera.name)


def write_points(folder, suffix):
    rows = list(enumerate(zip(POINTS.tolist(), POINT_COLORS.tolist())))
    if suffix == ".bin":
        records = (
            struct.pack("<Q3d3BdQ", index, *point, *color, 0.5, index % 3) + bytes(index % 3 * 8)
            for index, (point, color) in rows
        )
        content = struct.pack("<Q", len(rows)) + b"".join(records)
    else:
        lines = (
            " ".join(map(str, [i, *xyz, *rgb, 0.5, *[1] * (i % 3 * 2)])) for i, (xyz, rgb) in rows
        )
        content = "\n".join(["# Points", *lines]).encode()
    (folder / f"points3D{suffix}").write_bytes(content)


def write_colmap(folder, count=4, suffix=".bin", **lens):
    views = cameras(count)
    write_photographs(folder, views)
    write_points(files.write_colmap(folder / "sparse/0", views, suffix, **lens), suffix)
    return views


def write_synthetic(folder, held_out="test"):
    """NeRF-synthetic's layout: views 0 to 3 to train on, and 4 and 5 in another split."""
    views = cameras(6)
    for part, chosen in (("train", views[:4]), (held_out, views[4:])):
        write_photographs(folder, chosen)
        (folder / "images").rename(folder / part)
        content = files.transforms(chosen)
        for frame, camera in zip(content["frames"], chosen):
            frame["file_path"] = f"./{part}/{camera.name[:2]}"
        files.write_json(folder / f"transforms_{part}.json", content)
