"""Other renderers, called as their users call them. Each needs torch, and is installed apart."""

from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from bench.frames import NEAR

HIGS_TILE_SIZES = (8, 16)


@lru_cache(maxsize=None)
def has_higs():
    """gsplat has it from commit 90d7b4b3 on, and not in version 1.5.3."""
    try:
        from gsplat.experimental import GaussianInferenceRenderer  # noqa: F401
    except ImportError:
        return False
    return True


def as_picture(frame):
    """From a batch of one, whose first three channels are RGB."""
    return (frame[0, ..., :3].float().clamp(0, 1) * 255).round().byte().cpu().numpy()


@contextmanager
def gsplat_drawing(scene, cameras, stream):
    """A function that finishes one camera's frame, and leaves it on the GPU."""
    import gsplat

    with _on_gpu(scene, cameras, stream) as (splats, matrices, finish):

        def draw(cam):
            image, *_ = gsplat.rasterization(
                *splats, *matrices[cam], cam.width, cam.height, near_plane=NEAR, packed=False
            )
            finish()
            return image

        yield draw


@contextmanager
def higs_drawing(scene, cameras, stream, tile_size):
    """The same, through the renderer that keeps its buffers from frame to frame."""
    from gsplat.experimental import GaussianInferenceRenderer, GaussianInferenceScene

    with _on_gpu(scene, cameras, stream) as (splats, matrices, finish):
        packed = GaussianInferenceScene.from_gaussian_tensors(
            *splats, sh_degree=None, sh_compression="none", id="bench"
        )
        views = {
            cam: {"viewmat": pose[0], "K": lens[0], "width": cam.width, "height": cam.height}
            for cam, (pose, lens) in matrices.items()
        }
        with GaussianInferenceRenderer(packed, tile_size=tile_size) as renderer:

            def draw(cam):
                frame = renderer.render(**views[cam], near_plane=NEAR).frame
                finish()
                return frame

            yield draw


@contextmanager
def _on_gpu(scene, cameras, stream):
    """The splats and each camera's matrices as tensors, and a wait for the stream."""
    import torch

    def tensor(values):
        return torch.tensor(np.array(values, np.float32, order="C"), device="cuda")

    torch_stream = torch.cuda.ExternalStream(stream.ptr)
    scales = np.maximum(scene.scales, np.finfo(np.float32).tiny)  # HiGS refuses a zero
    with torch.cuda.stream(torch_stream), torch.inference_mode():
        splats = [*map(tensor, (scene.means, scene.quats, scales, scene.opacities, scene.colors))]
        matrices = {
            cam: (
                tensor([cam.world_to_camera]),
                tensor([[[cam.fx, 0, cam.cx], [0, cam.fy, cam.cy], [0, 0, 1]]]),
            )
            for cam in cameras
        }
        yield splats, matrices, torch_stream.synchronize
