import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import gsplat_nano as gn
from gsplat_nano import spec
from gsplat_nano.hierarchy import MOST_CHILDREN
from gsplat_nano.merging import tree
from tests.backends.scenes import splats
from tests.shrink.scenes import facing, moving, wall, walls

SPLAT_FIELDS = ("local_means", "scales", "quats", "opacities", "appearance")


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(tree, "_BLOCK_SIZE", 1000)


def of_all_nodes(scene, name):
    return np.concatenate([getattr(scene, name), getattr(scene.hierarchy, name)])


def parents_of(scene):
    """Each node's parent, or -1."""
    hierarchy = scene.hierarchy
    counts = np.diff(hierarchy.first_child, prepend=0).astype(int)
    parents = np.empty(len(hierarchy.children), int)
    parents[hierarchy.children] = np.r_[-1, len(scene) + np.arange(len(counts) - 1)].repeat(counts)
    return parents


def cut(scene, count):
    """The scene that is left when the `count` nodes with the largest errors are split."""
    errors = np.r_[np.zeros(len(scene)), scene.hierarchy.errors, np.inf]
    is_split = errors > np.sort(errors)[-count - 2]
    is_drawn = is_split[parents_of(scene)] & ~is_split[:-1]
    return gn.Scene(*(of_all_nodes(scene, name)[is_drawn] for name in SPLAT_FIELDS))


def check_tree(scene):
    hierarchy, inner = scene.hierarchy, len(scene.hierarchy.errors)
    assert hierarchy.first_child.dtype == hierarchy.children.dtype == np.uint32
    assert sorted(hierarchy.children) == list(range(len(scene) + inner))
    assert hierarchy.first_child[-1] == len(hierarchy.children)
    assert set(np.diff(hierarchy.first_child)) <= set(range(2, MOST_CHILDREN + 1))
    assert len(hierarchy.roots) <= 32
    for name in (*SPLAT_FIELDS, "errors", "radii"):
        values = getattr(hierarchy, name)
        assert (values.dtype, len(values)) == (np.float32, inner)
        assert np.isfinite(values).all()
        assert name in ("local_means", "quats", "appearance") or (values >= 0).all()
    assert hierarchy.appearance.shape[1:] == scene.appearance.shape[1:]
    np.testing.assert_allclose(np.linalg.norm(hierarchy.quats, axis=1), 1, atol=1e-5)

    means, scales, opacities = (
        of_all_nodes(scene, name).astype(float) for name in ("local_means", "scales", "opacities")
    )
    reach = scales.max(axis=1) * np.sqrt(2 * np.log(np.maximum(opacities / spec.MIN_ALPHA, 1)))
    errors, parents = np.r_[np.zeros(len(scene)), hierarchy.errors], parents_of(scene)
    assert (errors <= errors[parents])[parents >= 0].all()
    nodes = above = np.arange(len(parents))
    height = 0
    while len(nodes):
        below, top = nodes[above >= len(scene)], above[above >= len(scene)]
        needed = np.linalg.norm(means[below] - means[top], axis=1) + reach[below]
        assert (0.9999 * needed <= hierarchy.radii[top - len(scene)]).all()
        nodes, above = nodes[parents[above] >= 0], parents[above][parents[above] >= 0]
        height += 1
    assert hierarchy.height == height


def cloud(count):
    return np.random.RandomState(0).normal(size=(count, 3))


def rough_wall():
    """No two depths are equal, so the order of the splats does not change its picture."""
    means, colors = wall(2.5)
    return means + 0.002 * cloud(len(means)), colors


def discs(means, colors):
    return splats(means, (0.02, 0.02, 0.002), 0.9, colors)


def with_sh(scene):
    sh = np.random.RandomState(0).normal(0, 0.1, (len(scene), 16, 3))
    return gn.Scene(scene.means, scene.scales, scene.quats, scene.opacities, sh=sh)


SCENES = {
    "empty": lambda: splats(cloud(0)),
    "one splat": lambda: splats(cloud(1)),
    "one more than the roots": lambda: splats(cloud(33)),
    "invisible": lambda: splats(cloud(500), 0.1, 0),
    "coincident": lambda: splats(np.ones((5000, 3))),
    "points": lambda: splats(cloud(500), 0),
    "needles": lambda: splats(cloud(500), (1, 1e-9, 0)),
    "surveyed": lambda: splats(cloud(500) + 4e6, 0.01),
    "outliers": lambda: splats(cloud(500) ** 15, 0.01),
    "SH degree 3": lambda: with_sh(walls(2.5)),
    "walls": lambda: walls(2.2, 2.6, -2.5),
}


@pytest.mark.parametrize("name", SCENES)
def test_the_tree_is_whole_and_the_splats_stay(name, small_blocks):
    scene = SCENES[name]()
    prepared = gn.prepare(scene)
    check_tree(prepared)
    for field in (*SPLAT_FIELDS, "origin"):
        assert getattr(prepared, field) is getattr(scene, field)


@settings(max_examples=25, deadline=None)
@given(arrays(np.float32, (90, 11), elements=st.floats(0, 2.0**100, width=32)))
def test_any_scene_gives_a_valid_tree(values):
    means, scales, quats, opacities = np.hsplit(values, [3, 6, 10])
    check_tree(gn.prepare(gn.Scene(means, scales, quats, opacities[:, 0], colors=means)))


def test_the_tree_is_small_and_low(small_blocks):
    scene = gn.prepare(walls(2.2, 2.6, -2.5))
    assert 1.35 < len(scene.hierarchy.children) / len(scene) < 1.55
    assert scene.hierarchy.height <= np.log2(len(scene))


def test_a_scene_is_prepared_once_and_keeps_its_extras():
    plain = walls(2.5)
    fields = (getattr(plain, name) for name in SPLAT_FIELDS)
    scene = gn.prepare(gn.Scene(*fields, extras={"label": np.arange(len(plain), dtype="i4")}))
    assert gn.prepare(scene) is scene
    assert scene.extras["label"].tolist() == list(range(len(plain)))
    check_tree(pickle.loads(pickle.dumps(scene)))


def test_what_cannot_be_prepared_is_refused():
    scene = walls(2.5)
    with pytest.raises(gn.SplatError, match=r"dynamic.*scene\.at"):
        gn.prepare(moving(scene, np.zeros(len(scene)), np.ones(len(scene))))
    with pytest.raises(gn.SplatError, match="must be a Scene"):
        gn.prepare("scene.ply")


def test_files_and_threads_do_not_change_the_tree(small_blocks, tmp_path, monkeypatch):
    scene, files, done = walls(2.2, 2.6), [], []

    def allocate(shape, dtype):
        files.append(np.memmap(tmp_path / str(len(files)), dtype, "w+", shape=shape))
        return files[-1]

    monkeypatch.setattr("os.cpu_count", lambda: 4)
    on_disk = tree.build_hierarchy(scene, done.append, allocate)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    for found, expected in zip(on_disk, gn.prepare(scene).hierarchy):
        np.testing.assert_array_equal(found, expected)
    assert all(any(np.shares_memory(values, file) for file in files) for values in on_disk[:-1])
    assert (len(done) > 4, sum(done)) == (True, len(scene))


def test_finer_cuts_look_better(small_blocks):
    scene = gn.prepare(discs(*rough_wall()))
    scores = [gn.compare(cut(scene, count), scene, [facing(1)]).psnr for count in (30, 150, 600)]
    assert min(np.diff(scores)) > 2


def test_cuts_of_an_opaque_wall_have_no_holes_or_seams(small_blocks):
    scene = gn.prepare(walls(2.5))
    for count in (0, 30, 150, 600):
        assert gn.Renderer(cut(scene, count)).render_rgbd(facing(1)).alpha[6:-6, 6:-6].min() > 0.6


def test_detail_goes_where_the_colours_vary():
    means, colors = rough_wall()
    colors[means[:, 0] < 0] = 0.5
    is_plain = cut(gn.prepare(discs(means, colors)), 200).means[:, 0] < 0
    assert is_plain.mean() < 1 / 3


def test_a_stack_of_layers_saturates_and_faint_ones_add_up():
    opaque, faint = (gn.prepare(splats(np.ones((3200, 3)), 0.1, each)) for each in (1, 1e-4))
    assert 1 < cut(opaque, 0).opacities.mean() < 8
    assert cut(faint, 0).opacities.sum() == pytest.approx(0.32, rel=0.15)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_errors_are_areas_in_the_scenes_unit(scale):
    scene = walls(2.5)
    scaled = scene.transformed(np.diag([scale, scale, scale, 1]))
    found, expected = (np.median(gn.prepare(each).hierarchy.errors) for each in (scaled, scene))
    assert found / scale**2 == pytest.approx(expected, rel=0.1)
