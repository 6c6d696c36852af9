import pytest

import gsplat_nano as gn
from gsplat_nano.viewer.labels import distinct_labels, in_natural_order, scene_labels

TRAINED = "/data/{}/point_cloud/iteration_{}/point_cloud.ply"


@pytest.mark.parametrize(
    ("sources", "labels"),
    [
        (["a/one.ply", "b/two.ply", None], ["one.ply", "two.ply", "scene"]),
        (["a.ply", "x/a.ply", "\\y\\a.ply"], ["a.ply", "x/a.ply", "y/a.ply"]),
        (["a.ply", "b.ply", "a.ply"], ["a.ply", "b.ply", "(3) a.ply"]),
        (
            ["https://a.example/s.ply", "https://b.example/s.ply"],
            ["a.example/s.ply", "b.example/s.ply"],
        ),
        (
            [TRAINED.format("run1", 7000), TRAINED.format("run2", 7000)],
            ["run1/point_cloud.ply", "run2/point_cloud.ply"],
        ),
        (
            [TRAINED.format("garden_2024", 7000), TRAINED.format("garden_2024", 30000)],
            ["iteration_7000/point_cloud.ply", "iteration_30000/point_cloud.ply"],
        ),
        (["my_long_capture_v10.ply", "my_long_capture_v11.ply"], ["…v10.ply", "…v11.ply"]),
        (
            ["my_long_capture.ply", "my_long_capture_small.ply"],
            ["…capture.ply", "…capture_small.ply"],
        ),
    ],
)
def test_scene_labels(sources, labels):
    assert scene_labels(sources) == labels


def test_names_that_differ_in_several_far_places_still_start_differently():
    middle = "_with_a_long_middle_part_"
    names = [f"{middle}{a}{middle}{b}{middle}{c}" for a in "ab" for b in "ab" for c in "ab"]
    assert len({label[:13] for label in distinct_labels([*names, names[0], middle])}) == 10


@pytest.mark.parametrize(
    ("names", "ordered"),
    [
        ("1.jpg 10.jpg 2.png", "1.jpg 2.png 10.jpg"),
        ("cam10/1 cam2/10 cam2/9", "cam2/9 cam2/10 cam10/1"),
        ("front left back r_10 r_9", "front left back r_9 r_10"),
    ],
)
def test_cameras_count_up(names, ordered):
    cameras = [gn.Camera(8, 8, 8, 8, name=name) for name in names.split()]
    assert [camera.name for camera in in_natural_order(cameras)] == ordered.split()
