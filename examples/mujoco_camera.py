"""Films a MuJoCo simulation through a calibrated camera. It needs mujoco, but no OpenGL.

python examples/mujoco_camera.py frames/
python examples/mujoco_camera.py frames/ --model robot.xml --calibration camera.yaml \\
    --body world room.ply --body cup cup.ply

Each scene is in metres, in the frame of its body. The model's first camera gives the view.
"""

import argparse
from pathlib import Path

import mujoco
import numpy as np

import gsplat_nano as gn

STEPS_PER_FRAME = 20  # 25 frames a second, with MuJoCo's default time step

# MuJoCo's cameras have y up and look along -z. OpenCV's have y down and look along +z.
OPENCV_TO_MUJOCO = np.diag([1, -1, -1, 1])

DEMO_MODEL = """
<mujoco>
  <worldbody>
    <camera pos="0.2 -1.9 0.9" xyaxes="1 0 0  0 0.3 1"/>
    <geom type="plane" pos="0 0 0.07" size="2 2 1"/>
    <body name="ball" pos="-0.55 -0.7 1.1">
      <freejoint/> <geom type="sphere" size="0.12" solref="-4000 -10"/>
    </body>
    <body name="egg" pos="-0.5 -0.72 0.6" euler="0 30 0">
      <freejoint/> <geom type="ellipsoid" size="0.1 0.1 0.16" solref="-4000 -20"/>
    </body>
  </worldbody>
</mujoco>
"""
DEMO_CAMERA = gn.Camera(640, 400, fx=390, fy=390, distortion=(-0.283, 0.074, 0.0002, 0))


def striped_ellipsoid(radii, color, count=5000):
    """Stands in for the capture of an object."""
    outward = np.random.default_rng(0).normal(size=(count, 3))
    outward /= np.linalg.norm(outward, axis=1, keepdims=True)
    return gn.Scene(
        means=outward * radii,
        scales=np.full((count, 3), 0.005),
        quats=np.tile([1, 0, 0, 0], (count, 1)),
        opacities=np.ones(count),
        colors=np.where(np.abs(outward[:, 2:]) < 0.3, (1, 1, 1), color),
    )


def demo_bodies():
    return {
        "world": gn.demo_scene().transformed(gn.transform_matrix(rotate=(-90, 0, 0))),  # to z up
        "ball": striped_ellipsoid((0.12, 0.12, 0.12), (0.1, 0.3, 0.9)),
        "egg": striped_ellipsoid((0.1, 0.1, 0.16), (1, 0.6, 0.1)),
    }


def pose(position, rotation):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation.reshape(3, 3), position
    return matrix


def film(model, scenes, camera, frames):
    """Yields MuJoCo's state and its picture. `scenes` has a scene for each body that is drawn."""
    data = mujoco.MjData(model)
    bodies = [data.body(name) for name in scenes]
    with gn.Renderer(list(scenes.values()), background=(0.6, 0.75, 0.9)) as renderer:
        for _ in range(frames):
            mujoco.mj_step(model, data, STEPS_PER_FRAME)  # set data.ctrl first to drive a robot
            mujoco.mj_forward(model, data)  # mj_step leaves the poses one step behind

            poses = [pose(body.xpos, body.xmat) for body in bodies]
            view = pose(data.cam_xpos[0], data.cam_xmat[0]) @ OPENCV_TO_MUJOCO
            yield data, renderer.render_batch(camera, [view], poses, outputs=("rgb", "ids"))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="must not exist yet")
    parser.add_argument("--model", help="an MJCF file with a camera")
    parser.add_argument("--body", nargs=2, action="append", metavar=("NAME", "SCENE"))
    parser.add_argument("--calibration", help="from ROS, Kalibr or OpenCV")
    parser.add_argument("--frames", type=int, default=25)
    options = parser.parse_args()
    if options.folder.exists():
        parser.error(f"{options.folder} exists already. Name a new folder.")
    if options.model and not options.body:
        parser.error("--model needs a --body for each thing to draw.")

    model = (
        mujoco.MjModel.from_xml_path(options.model)
        if options.model
        else mujoco.MjModel.from_xml_string(DEMO_MODEL)
    )
    if not model.ncam:
        parser.error(f"{options.model} has no <camera>.")
    scenes = {name: gn.load(path) for name, path in options.body or []} or demo_bodies()
    camera = gn.load_calibration(options.calibration) if options.calibration else DEMO_CAMERA

    for frame, (_, views) in enumerate(film(model, scenes, camera, options.frames)):
        gn.save_image(views.rgb[0], options.folder / f"{frame:04d}.png")
        np.save(options.folder / f"{frame:04d}.ids.npy", views.ids[0])
    print(f"Wrote {options.frames} frames to {options.folder}. Ids: {dict(enumerate(scenes))}.")


if __name__ == "__main__":
    main()
