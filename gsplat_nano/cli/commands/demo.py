from __future__ import annotations

import click

from .. import options
from ..outputs import check_picture_output


@click.command()
@click.option("-o", "--output", default="demo.png", show_default=True, help="A .png or .jpg file.")
@options.width
@options.height
@options.background
@options.backend
def demo(
    output: str, width: int | None, height: int | None, background: tuple[float, ...], backend: str
) -> None:
    """Draws a built-in scene. Needs no files and no GPU.

    \b
    Examples:
      gsplat-nano demo -o demo.png
      gsplat-nano demo --width 1920 --background white -o demo.jpg
    """
    from ...demo import demo_camera, demo_scene
    from ...io.images import save_image
    from ...renderer import Renderer

    check_picture_output(output, [])
    camera, scene = demo_camera().fitted(width, height), demo_scene()
    with Renderer(scene, backend, background) as renderer:
        save_image(renderer.render(camera), output)
        size = f"{camera.width}x{camera.height}"
        click.echo(f"Wrote {output}: {len(scene):,} splats at {size}, drawn by {renderer.backend}.")
