"""Writes the files beside it. It must run on release 0.2.1: see README.md."""

import json
import os
import pickle
import warnings
from pathlib import Path

import numpy as np

import gsplat_nano as gn
from gsplat_nano.motion import Motion
from gsplat_nano.provenance import Provenance

COUNT = 20
SURVEYED = np.array([5e5, 5.4e6, 300])
EVERY_FORMAT = (".ply", ".compressed.ply", ".splat", ".spz")
WITH_COMMENTS = EVERY_FORMAT[:2]
random = np.random.RandomState(21)


def arrays(**changes):
    return {
        "means": random.uniform(-1, 1, (COUNT, 3)),
        "scales": random.uniform(0.05, 0.3, (COUNT, 3)),
        "quats": random.normal(size=(COUNT, 4)),
        "opacities": random.uniform(0.2, 1, COUNT),
        "colors": random.uniform(0, 1, (COUNT, 3)),
        **changes,
    }


def made_up(**changes):
    return gn.Scene(**arrays(**changes))


def made_up_motion():
    return Motion(
        peak_time=random.uniform(0, 1, COUNT),
        duration=random.uniform(0.3, 1, COUNT),
        path=random.normal(0, 0.3, (COUNT, 3, 3)),
        spin=random.normal(0, 0.5, (COUNT, 4)),
        quat_length=random.uniform(0.5, 2, COUNT),
    )


def scenes():
    """Each kind of scene, and the suffixes that it is saved with."""
    radii = random.uniform(0.1, 0.3, (COUNT, 2))
    history = Provenance(
        source="desk.spz",
        format="SPZ 3",
        comments=("Scanned on a desk", "Exported from Brush"),
        dropped={"an invalid scale": 2},
        steps=("kept 20 of 22 splats",),
    )
    tagged = made_up(antialiased=True, dilation=0.2, up=(0, 0.6, 0.8), provenance=history)
    sh = made_up(colors=None, sh=random.normal(0, 0.3, (COUNT, 16, 3)))
    far = made_up(means=SURVEYED + random.uniform(-1, 1, (COUNT, 3)))
    discs = made_up(
        scales=np.column_stack([radii, 1e-3 * radii.min(axis=1)]),
        provenance=Provenance(representation="2dgs"),
    )
    # The logarithms of these scales look like linear scales, and these logits like opacities.
    large = made_up(
        means=random.uniform(-8, 8, (COUNT, 3)), scales=random.uniform(1, 1.5, (COUNT, 3))
    )
    return {
        "rgb": (made_up(), (*EVERY_FORMAT, ".pickle")),
        "sh3": (sh, (*EVERY_FORMAT, ".pickle")),
        "opacity-above-1": (made_up(opacities=random.uniform(0.5, 4, COUNT)), (".ply",)),
        "tagged": (tagged, (*WITH_COMMENTS, ".spz", ".pickle")),
        "surveyed": (far, (".ply", ".pickle")),
        "dynamic": (made_up(motion=made_up_motion()), (".ply", ".pickle")),
        "2dgs": (discs, WITH_COMMENTS),
        "scales-above-1": (large, (".ply",)),
        "half-opaque": (made_up(opacities=random.uniform(0.5, 0.73, COUNT)), (".ply",)),
        "one-splat": (made_up()[:1], EVERY_FORMAT),
    }


def camera_for(scene):
    middle = np.median(scene.means, axis=0)
    eye = middle + scene.radius * np.array([0.8, -1.6, 0.5])
    return gn.Camera.look_at(eye, middle, (0, 0, 1), 32, 24, 60)


def picture(scene, camera):
    with gn.Renderer(scene, "numpy", near=0.2) as renderer:
        return renderer.render(camera, time=0.6 if scene.dynamic else None)


def described(camera):
    names = ("width", "height", "fx", "fy", "cx", "cy", "name")
    pose = camera.world_to_camera.tolist()
    return {**{name: getattr(camera, name) for name in names}, "world_to_camera": pose}


def write_scenes(records, values):
    names = ["arrays.npz"]
    np.savez("arrays.npz", **{key: x.astype("f4") for key, x in arrays().items()})
    for kind, (scene, suffixes) in scenes().items():
        for name in (kind + suffix for suffix in suffixes):
            names.append(name)
            if name.endswith(".pickle"):
                Path(name).write_bytes(pickle.dumps(scene))
            else:
                gn.save(scene, name)
    for name in names:
        scene = pickle.loads(Path(name).read_bytes()) if "pickle" in name else gn.load(name)
        camera = camera_for(scene)
        records[name] = {
            "camera": described(camera),
            "settings": {
                key: getattr(scene, key)
                for key in ("sh_degree", "has_sh", "dynamic", "antialiased", "dilation")
            },
            "up": None if scene.up is None else scene.up.tolist(),
            "provenance": vars(scene.provenance),
        }
        values[f"{name}/picture"] = picture(scene, camera)
        values[f"{name}/means"] = scene.means


def write_cameras(records, values):
    scene = gn.load("rgb.ply")
    pose = camera_for(scene).world_to_camera
    plain = gn.Camera(32, 24, 30, 27, 14.5, 13, pose, name="left 01")
    with_lens = gn.Camera(
        *(32, 24, 30, 27, 14.5, 13, pose),
        name="lens",
        distortion=(-0.1, 0.02, 0.001, -0.002, 0.003),
        image_path="images/lens.jpg",
    )
    gn.save_cameras([plain, with_lens, camera_for(scene)], "cameras.json")
    records["cameras.json"] = [described(each) for each in gn.load_cameras("cameras.json")]
    for name, camera in {"camera.pickle": plain, "camera-with-lens.pickle": with_lens}.items():
        Path(name).write_bytes(pickle.dumps(camera))
        records[name] = [described(camera)]
    values["cameras/picture"] = picture(scene, plain)


if __name__ == "__main__":
    assert gn.__version__ == "0.2.1"
    os.chdir(Path(__file__).parent)  # so that no file holds a folder's name
    warnings.simplefilter("ignore", gn.SplatWarning)
    scene_records, camera_records, expected = {}, {}, {}
    write_scenes(scene_records, expected)
    write_cameras(camera_records, expected)
    text = json.dumps({"scenes": scene_records, "cameras": camera_records})
    Path("expected.json").write_text(text.replace('}}, "', '}},\n"') + "\n")
    np.savez_compressed("expected.npz", **expected)
