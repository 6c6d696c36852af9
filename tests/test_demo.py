import numpy as np

import gsplat_nano as gn


def test_the_demo_is_the_same_every_time():
    first, second = gn.demo_scene(), gn.demo_scene()
    assert 20_000 < len(first) < 100_000
    for name in ("means", "scales", "quats", "opacities", "colors"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_its_camera_shows_all_of_it_upright():
    scene, camera = gn.demo_scene(), gn.demo_camera().resized(192)
    with gn.Renderer(scene, backend="numpy") as renderer:
        image = renderer.render(camera).astype(int)
        assert renderer.stats.coverage > 0.25
    assert image[[0, -1]].max() == image[:, [0, -1]].max() == 0
    assert (camera.world_to_camera[:3, :3] @ scene.up)[1] < -0.9
    red, green, blue = image.transpose(2, 0, 1)
    blossom_rows, _ = np.nonzero((red > 200) & (blue > 150) & (red > green + 30))
    pond_rows, _ = np.nonzero(blue > red + 100)
    assert np.median(blossom_rows) < camera.cy < np.median(pond_rows)
