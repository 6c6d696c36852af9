"""Films a moving object in colour, in depth, and through a fisheye, as the README shows.

python examples/tour.py tour.webp
"""

import argparse

import numpy as np

import gsplat_nano as gn

SIZE = 300, 230
SKY = 0.62, 0.77, 0.92
UP = 0, -1, 0


def frames(count):
    island = gn.demo_scene().with_antialiasing()
    pinhole = gn.Camera.look_at((0.6, -2.2, -4.6), (0, -0.4, 0), UP, *SIZE, fov_x=50)
    close = gn.Camera.look_at((0.3, -0.65, -0.9), (0, -0.45, 0), UP, *SIZE, fov_x=50)
    focal = SIZE[0] / np.pi  # 180 degrees across
    fisheye = gn.Camera(*SIZE, focal, focal, lens="fisheye").with_pose(close.camera_to_world)
    moon = gn.transform_matrix(scale=0.28, translate=(1.55, -0.9, 0))
    with gn.Renderer([island, island], background=SKY) as renderer:
        for degrees in np.linspace(0, 360, count, endpoint=False):
            poses = [np.eye(4), gn.transform_matrix(rotate=(0, degrees, 0)) @ moon]
            rgb, depth, _ = renderer.render_rgbd(pinhole, poses=poses)
            wide = renderer.render(fisheye, poses=poses)
            yield np.hstack([rgb, gn.colorize_depth(depth), wide])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", help="a .webp, .gif or .mp4 file, or a folder/")
    parser.add_argument("--frames", type=int, default=60)
    options = parser.parse_args()
    gn.save_video(frames(options.frames), options.output, fps=15)


if __name__ == "__main__":
    main()
