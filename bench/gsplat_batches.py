"""gsplat draws a room and a moving body from many views, in each form that a user could write.

All that does not depend on the poses is prepared beforehand, and the results stay as floats.
"""

import math
from contextlib import contextmanager

import gsplat
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from bench.frames import NEAR

_SPLATS_AT_ONCE = 64_000_000  # counted in every view; more would take tens of GB


def tensor(values):
    return torch.tensor(np.array(values, np.float32, order="C"), device="cuda")


@contextmanager
def batch_drawing(room, body, cam, camera_to_world, body_to_world, stream):
    """A function of (form, packed, tile_size) that finishes all views, and leaves them on the GPU.

    It gives a list of (views, height, width, 4) tensors, which hold RGB and expected depth.
    """
    torch_stream = torch.cuda.ExternalStream(stream.ptr)
    with torch.cuda.stream(torch_stream), torch.inference_mode():
        parts = math.ceil(len(camera_to_world) * (len(room) + len(body)) / _SPLATS_AT_ONCE)
        at_once = math.ceil(len(camera_to_world) / parts)
        world = _World(room, body, cam, at_once)
        quats = np.roll(Rotation.from_matrix(body_to_world[:, :3, :3]).as_quat(), 1, axis=1)
        inputs = np.linalg.inv(camera_to_world), body_to_world, quats
        chunks = [*zip(*(tensor(each).split(at_once) for each in inputs))]

        def draw(form, packed, tile_size):
            frames = [getattr(world, form)(*chunk, packed, tile_size) for chunk in chunks]
            torch_stream.synchronize()
            return frames

        yield draw
    torch.cuda.empty_cache()


class _World:
    def __init__(self, room, body, cam, views):
        fields = "means", "quats", "scales", "opacities", "colors"
        self._room, self._body = (
            {name: tensor(getattr(scene, name)) for name in fields} for scene in (room, body)
        )
        self._joined = {
            name: torch.stack([torch.cat([self._room[name], self._body[name]])] * views)
            for name in fields
        }
        self._body_rows = slice(len(room), None)
        self._sh_degree, self._sh = body.sh_degree, torch.stack([tensor(body.sh)] * views)
        self._size = cam.width, cam.height
        self._Ks = tensor([[[cam.fx, 0, cam.cx], [0, cam.fy, cam.cy], [0, 0, 1]]] * views)

    def batched(self, viewmats, poses, quats, packed, tile_size):
        """`rasterization`, on a copy of the splats for each view. Only the body's are rewritten."""
        count, body, rows = len(viewmats), self._body, self._body_rows
        joined = {name: values[:count] for name, values in self._joined.items()}
        joined["means"][:, rows] = body["means"] @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        joined["quats"][:, rows] = body["quats"] @ _product_matrices(quats)
        # `rasterization` cannot turn SH with a body.
        directions = body["means"] - _eyes(viewmats @ poses)[:, None]
        joined["colors"][:, rows] = self._body_colors(directions, self._sh[:count])
        frames, *_ = gsplat.rasterization(
            *joined.values(),
            viewmats[:, None],
            self._Ks[:count, None],
            *self._size,
            near_plane=NEAR,
            packed=packed,
            tile_size=tile_size,
            render_mode="RGB+ED",
        )
        return frames[:, 0]

    def staged(self, viewmats, poses, quats, packed, tile_size):
        """The stages of `rasterization`, with no copies: the body is projected in its own axes."""
        count, body_viewmats = len(viewmats), viewmats @ poses
        parts = zip(
            self._projected(self._room, viewmats, packed),
            self._projected(self._body, body_viewmats, packed),
        )
        views, splats, radii, centres, depths, conics, opacities, colors = (
            None if pair[0] is None else torch.cat(pair, dim=0 if packed else 1) for pair in parts
        )
        grid = [math.ceil(side / tile_size) for side in self._size]
        ids = {"n_images": count, "image_ids": views, "gaussian_ids": splats}
        _, keys, listed = gsplat.isect_tiles(
            centres, radii, depths, tile_size, *grid, packed=packed, **ids
        )
        offsets = gsplat.isect_offset_encode(keys, count, *grid)
        channels = torch.cat([colors, depths[..., None]], dim=-1)
        frames, alphas = gsplat.rasterize_to_pixels(
            centres, conics, channels, opacities, *self._size, tile_size, offsets, listed,
            packed=packed,
        )  # fmt: skip
        frames[..., 3:] /= alphas.clamp_(min=1e-10)
        return frames

    def _projected(self, scene, viewmats, packed):
        count = len(viewmats)
        *ids, radii, centres, depths, conics, _ = gsplat.fully_fused_projection(
            scene["means"],
            None,
            scene["quats"],
            scene["scales"],
            viewmats,
            self._Ks[:count],
            *self._size,
            near_plane=NEAR,
            packed=packed,
            opacities=scene["opacities"],
        )
        views, splats = ids[1:] if packed else (None, None)

        def for_each_view(values):
            return values[splats] if packed else values.expand(count, *values.shape)

        if scene is self._room:
            colors = for_each_view(scene["colors"])
        elif packed:
            directions = scene["means"][splats] - _eyes(viewmats)[views]
            colors = self._body_colors(directions, self._sh[0][splats])
        else:
            directions = scene["means"] - _eyes(viewmats)[:, None]
            colors = self._body_colors(directions, self._sh[:count])
        opacities = for_each_view(scene["opacities"])
        return views, splats, radii, centres, depths, conics, opacities, colors

    def _body_colors(self, directions, sh):
        return gsplat.spherical_harmonics(self._sh_degree, directions, sh).add_(0.5).clamp_(min=0)


def _eyes(viewmats):
    return -(viewmats[:, :3, :3] * viewmats[:, :3, 3:]).sum(dim=1)


def _product_matrices(quats):
    """For each quaternion q, the matrix M for which p @ M is the product q p."""
    w, x, y, z = quats.T
    entries = [w, x, y, z, -x, w, z, -y, -y, -z, w, x, -z, y, -x, w]
    return torch.stack(entries, dim=1).view(-1, 4, 4)
