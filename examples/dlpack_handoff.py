"""Hands frames to other GPU code without copying them: to PyTorch if it is there, else to CuPy.

python examples/dlpack_handoff.py
"""

import gsplat_nano as gn


def consumer():
    """Any library with `from_dlpack` will do."""
    try:
        import torch

        if torch.cuda.is_available():
            return torch
    except ImportError:
        pass
    import cupy

    return cupy


def main():
    with gn.Renderer(gn.demo_scene()) as renderer:
        if renderer.backend != "cuda":
            print("This example needs a CUDA GPU. `gsplat-nano doctor` says what is missing.")
            return
        library = consumer()
        frame = renderer.render_rgbd(gn.demo_camera(), on_gpu=True)
        # The frame is finished, so any stream may read it, and no later frame overwrites it.
        rgb, depth, alpha = map(library.from_dlpack, frame)

        print(f"{library.__name__} has a {tuple(rgb.shape)} image on {rgb.device}.")
        print(f"The scene covers {float(alpha.mean()):.0%} of it.")
        print(f"The nearest surface is {float(depth[depth > 0].min()):.2f} away.")

        rgb[0, 0, 0] = 123
        print("The memory is shared." if frame.rgb[0, 0, 0] == 123 else "It was copied.")


if __name__ == "__main__":
    main()
