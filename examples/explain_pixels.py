"""Draws a red Gaussian in front of a blue one, and shows what three pixels are made of.

python examples/explain_pixels.py
"""

import gsplat_nano as gn

NAMES = ["red", "blue"]
SCENE = gn.Scene(
    means=[(0, 0, 5), (0.3, 0, 10)],
    scales=[(0.1, 0.1, 0.1), (0.3, 0.3, 0.3)],
    quats=[(1, 0, 0, 0), (1, 0, 0, 0)],
    opacities=[0.6, 0.9],
    colors=[(1, 0, 0), (0, 0, 1)],
)
CAMERA = gn.Camera(100, 100, fx=100, fy=100, cx=50.5, cy=50.5)


def bar(name, share, note=""):
    print(f"  {name:<10} {'#' * round(30 * share):.<30} {share:.3f}{note}")


def main():
    with gn.Renderer(SCENE, background=(1, 1, 1), dilation=0) as renderer:
        image = renderer.render(CAMERA)
        for x, y in (50, 50), (53, 50), (60, 50):
            probe = renderer.probe(CAMERA, x, y)
            print(f"Pixel ({x}, {y}) is drawn as {image[y, x].tolist()}")
            for splat in probe.splats:
                bar(NAMES[splat.index], splat.contribution, f"  alpha {splat.alpha:.3f}")
            bar("background", probe.background_weight)


if __name__ == "__main__":
    main()
