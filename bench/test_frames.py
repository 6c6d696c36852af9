"""Frame times on the seven benchmark scenes, beside other renderers.

    pytest bench/test_frames.py

gsplat is timed in the same run if it is installed.
"""

from functools import lru_cache

import numpy as np
import pytest

import gsplat_nano as gn
from bench.frames import NEAR, SCENES, frame_ms, on_gpu, scene_named, views
from tests.agreement import assert_matches_golden, assert_same_picture, psnr

# HiGS (gsplat at 90d7b4b3) on an H100 80GB HBM3, at its better tile size, in the order of SCENES.
HIGS_MS = {
    ("slice", 480): [1.36, 1.22, 1.38, 8.52, 6.16, 5.42, 3.31],
    ("slice", 1080): [3.69, 3.79, 3.97, 15.4, 12.8, 11.1, 8.11],
    ("whole", 480): [0.159, 0.160, 0.151, 0.330, 0.259, 0.235, 0.214],
    ("whole", 1080): [0.228, 0.223, 0.211, 0.421, 0.374, 0.330, 0.343],
}

each_size = pytest.mark.parametrize("size", [(854, 480), (1920, 1080)], ids=["480p", "1080p"])
each_scene = pytest.mark.parametrize("name", SCENES)


@lru_cache(maxsize=None)
def reference(name, size):
    return gn.Renderer(scene_named(name), "numpy", near=NEAR).render(views(name, size)[0])


@each_scene
@each_size
def test_frame(benchmark, report, stream, gpu, size, name):
    cameras = views(name, size)
    with gn.Renderer(scene_named(name), "cuda", near=NEAR, stream=stream) as renderer:
        assert_same_picture(renderer.render(cameras[0]), reference(name, size))
        ms = frame_ms(on_gpu(renderer), cameras, benchmark, still=True)
        moving = frame_ms(on_gpu(renderer), cameras)
        profiles = [renderer.profile(cam) for cam in cameras]
        row = {stage: np.mean([profile[stage] for profile in profiles]) for stage in profiles[0]}
        if "H100" in renderer.device_name:
            row["vs_HiGS"] = HIGS_MS[gpu, size[1]][SCENES.index(name)] / ms
    report(f"{gpu}, {size[1]}p, ms", name, frame=ms, moving=moving, **row)


@each_scene
@each_size
def test_gsplat(benchmark, report, stream, gpu, size, name):
    gsplat, torch = pytest.importorskip("gsplat"), pytest.importorskip("torch")
    scene, cameras = scene_named(name), views(name, size)
    torch_stream = torch.cuda.ExternalStream(stream.ptr)

    def tensor(values):
        return torch.tensor(np.array(values), dtype=torch.float32, device="cuda")

    with torch.cuda.stream(torch_stream), torch.no_grad():
        splats = [
            *map(tensor, (scene.means, scene.quats, scene.scales, scene.opacities, scene.colors))
        ]
        matrices = {
            cam: (
                tensor([cam.world_to_camera]),
                tensor([[[cam.fx, 0, cam.cx], [0, cam.fy, cam.cy], [0, 0, 1]]]),
            )
            for cam in cameras
        }

        def draw(cam):
            image = gsplat.rasterization(
                *splats, *matrices[cam], *size, near_plane=NEAR, packed=False
            )[0]
            torch_stream.synchronize()
            return image[0]

        image = (draw(cameras[0]).clamp(0, 1) * 255).round().byte().cpu().numpy()
        assert psnr(image, reference(name, size)) >= 50
        if name != "showroom-50k":  # there, 0.14% of gsplat's values are over 3 levels off
            assert_matches_golden(image, reference(name, size))
        report(
            f"{gpu}, {size[1]}p, ms",
            name,
            gsplat=frame_ms(draw, cameras, benchmark, rounds=5, still=True),
        )
