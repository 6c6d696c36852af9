"""What each term of a step does, one at a time, against values worked out here."""

from contextlib import closing

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit

import gsplat_nano as gn
from gsplat_nano.backends.cuda.optimizer import Optimizer
from gsplat_nano.backends.cuda.structs import Step
from gsplat_nano.training.loop import fit
from gsplat_nano.training.schedules import FROM_POINTS, REFINING
from tests.backends.scenes import camera, draw, pose, splats

pytestmark = pytest.mark.usefixtures("cuda")

CAMERA = camera(24, 24)
BLACK = np.zeros((24, 24, 3), np.uint8)
BALL = splats([[0, 0, 3]], 0.3, 0.6)


def step(**terms):
    """Whatever is not named is switched off."""
    return Step(**{"largest_scale": 100, "sh_terms": 16, **terms})


def after(steps, scene=BALL, photo=BLACK):
    with closing(Optimizer(scene, [CAMERA], [photo])) as optimizer:
        for each in steps:
            optimizer.step(0, each)
        return optimizer.scene()


def with_sh(scene, degree):
    sh = np.zeros((len(scene), (degree + 1) ** 2, 3))
    sh[:, :1] = scene.sh
    return gn.Scene(scene.means, scene.scales, scene.quats, scene.opacities, sh=sh)


def without(schedule, term):
    return schedule._replace(first=schedule.first._replace(**{term: 0}))


def settled_opacity(**penalty):
    """Of BALL, against its own picture; and the stiffness of the squared error by opacity."""
    image = gn.Renderer(BALL, "numpy").render(CAMERA, dtype=np.float32)
    rates = np.geomspace(0.1, 0.001, 120)
    steps = [step(squared_weight=1, opacity_lr=rate, **penalty) for rate in rates]
    stiffness = 2 * np.sum((image[..., 0] / 0.6) ** 2)
    return after(steps, photo=draw(BALL, CAMERA)).opacities[0], stiffness


@pytest.mark.parametrize("penalty", [0, 4, 10])
def test_the_opacity_penalty_is_a_price_on_opacity(penalty):
    opacity, stiffness = settled_opacity(opacity_penalty=penalty)
    assert opacity == pytest.approx(0.6 - penalty / stiffness, abs=0.005)


def test_the_area_penalty_is_a_price_on_the_pixels_that_a_splat_reaches():
    """They are 2 pi variance log(255 opacity)."""
    opacity, stiffness = settled_opacity(area_penalty=0.05)
    variance = (0.3 * CAMERA.fx / 3) ** 2 + BALL.dilation
    assert opacity < 0.55
    assert stiffness * (0.6 - opacity) == pytest.approx(
        0.05 * 2 * np.pi * variance / opacity, rel=0.05
    )


def test_the_area_penalty_narrows_a_splat_until_the_error_costs_as_much():
    photo, penalty = draw(BALL, CAMERA), 0.01

    def cost(scale):
        ball = splats(BALL.means, scale, 0.6)
        error = gn.Renderer(ball, "numpy").render(CAMERA, dtype=np.float32) - photo / 255
        variance = (scale * CAMERA.fx / 3) ** 2 + BALL.dilation
        return np.sum(error**2) / 3 + penalty * 2 * np.pi * variance * np.log(255 * 0.6)

    best = minimize_scalar(cost, bounds=(0.1, 0.3), method="bounded").x
    rates = np.geomspace(0.05, 0.001, 120)
    steps = [step(squared_weight=1, area_penalty=penalty, scale_lr=rate) for rate in rates]
    assert best < 0.28
    np.testing.assert_allclose(after(steps, photo=photo).scales[0, :2], best, rtol=0.02)


def test_a_splat_pays_for_no_more_than_the_whole_picture():
    reward = step(area_penalty=1, opacity_penalty=-24 * 24, opacity_lr=0.5)
    assert after([reward], splats(BALL.means, 90, 0.6)).opacities[0] > 0.7


def test_a_hidden_splat_pays_little_for_its_area():
    """Less than a small reward for opacity, which the splat in front cannot afford."""
    walls = [[0, 0, 2 + n / 10] for n in range(4)]
    scene = splats([*walls, [0, 0, 40]], [[90] * 3] * 4 + [[2] * 3], 0.99)
    found = after([step(area_penalty=1e-3, opacity_penalty=-1e-3, opacity_lr=0.5)], scene)
    np.testing.assert_allclose(logit(found.opacities[[0, 4]]) - logit(0.99), [-0.5, 0.5], atol=0.01)


def test_only_what_is_nearer_than_the_floater_depth_fades():
    scene = splats([[-0.3, 0, 1.9], [0.3, 0, 2.1]], 0.1, 0.6)
    found = after([step(floater_depth=2, floater_fade=0.25)] * 3, scene)
    np.testing.assert_allclose(logit(found.opacities) - logit(0.6), [-0.75, 0], atol=1e-3)


def test_opacity_decays_by_a_share_of_its_learning_rate():
    """The splat is as black as the photograph, so the error has no opinion."""
    scene = splats([[0, 0, 3]], 0.3, 0.6, 0)
    found = after([step(opacity_decay=0.2, opacity_lr=0.5)] * 3, scene)
    assert logit(found.opacities[0]) - logit(0.6) == pytest.approx(-0.3, abs=1e-3)


@pytest.mark.parametrize("do_views_agree", [True, False])
def test_opacity_decay_fades_what_the_views_disagree_on(do_views_agree):
    """Either way, the splat's opacity is the mean of those that the two photographs show."""
    shown = (0.4, 0.4) if do_views_agree else (0, 0.8)
    photos = [draw(splats([[0, 0, 3]], 0.3, opacity), CAMERA) for opacity in shown]
    first = step(squared_weight=1, opacity_lr=0.1, opacity_decay=FROM_POINTS.first.opacity_decay)

    def opacity_after(decay_until):
        schedule = FROM_POINTS._replace(first=first, decay_until=decay_until)
        start = splats([[0, 0, 3]], 0.3, 0.4)
        return fit(start, [CAMERA] * 2, photos, splats=1, steps=200, schedule=schedule).opacities[0]

    lost = opacity_after(0) - opacity_after(1)
    assert abs(lost) < 0.01 if do_views_agree else lost > 0.03
    assert opacity_after(FROM_POINTS.decay_until) == pytest.approx(0.4, abs=0.015)


def test_fitting_with_a_price_on_area_gives_smaller_splats():
    def size(penalty):
        schedule = REFINING.with_area_penalty(penalty)
        found = fit(BALL, [CAMERA], [draw(BALL, CAMERA)], splats=1, steps=60, schedule=schedule)
        return found.scales[0, :2].prod()

    assert size(0.1) < 0.8 * size(0)


@pytest.mark.parametrize(("term", "depth"), [("floater_fade", 1), ("opacity_penalty", 4)])
def test_training_fades_a_splat_that_no_photograph_asks_for(term, depth):
    """All are black, like the photograph, so the error has no opinion."""
    wall = np.random.default_rng(0).uniform((-1, -1, 4), (1, 1, 4), (200, 3))
    scene = splats(np.vstack([[0, 0, depth], wall]), 0.05, 0.6, 0)
    schedule = FROM_POINTS._replace(first=FROM_POINTS.first._replace(l1_weight=0, ssim_weight=0))

    def logit_of_first(schedule):
        return logit(
            fit(scene, [CAMERA], [BLACK], splats=201, steps=40, schedule=schedule).opacities[0]
        )

    assert logit_of_first(schedule) < logit_of_first(without(schedule, term)) - 0.3


class Adam:
    """On one splat's opacity, under the opacity penalty alone."""

    def __init__(self, opacity):
        self.opacity, self.mean, self.square, self.age = opacity, 0, 0, 0

    def step(self, penalty, rate):
        gradient, self.age = penalty * self.opacity * (1 - self.opacity), self.age + 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.995 * self.square + 0.005 * gradient**2
        change = self.mean / (1 - 0.9**self.age) / np.sqrt(self.square / (1 - 0.995**self.age))
        self.opacity = expit(logit(self.opacity) - rate * change)
        return step(opacity_penalty=penalty, opacity_lr=rate)


def test_steps_are_adams():
    adam = Adam(0.6)
    steps = [adam.step(penalty, 0.05) for penalty in [9, 1, -4, 0.1, 2] + [0.1] * 30]
    assert after(steps).opacities[0] == pytest.approx(adam.opacity, abs=3e-4)


def test_the_children_of_a_split_carry_on_from_the_parent():
    scene = splats([[0, 0, 3], [9, 9, 9]], [0.2, 0.4, 0.1], [0.6, 0], [[0.9, 0.5, 0.1], [0, 0, 0]])
    adam = Adam(0.6)
    with closing(Optimizer(scene, [CAMERA], [BLACK])) as optimizer:
        for _ in range(5):
            optimizer.step(0, adam.step(5, 0.1))
        optimizer.split(np.array([0]), np.array([1]))
        adam.opacity, adam.mean, adam.square = 0.7 * adam.opacity, adam.mean / 5, adam.square / 25
        optimizer.step(0, adam.step(1, 0.5))
        children = optimizer.scene()
    np.testing.assert_allclose(children.means, [[0, -0.3, 3], [0, 0.3, 3]], atol=1e-5)
    np.testing.assert_allclose(children.scales, [[0.18, 0.28, 0.09]] * 2, rtol=1e-4)
    np.testing.assert_allclose(children.colors, [[0.9, 0.5, 0.1]] * 2, atol=1e-4)
    np.testing.assert_allclose(children.opacities, adam.opacity, atol=3e-4)


@pytest.mark.parametrize(
    ("rate", "distance"), [("centre_pixel_lr", 0.5 * 3 / CAMERA.fx), ("centre_size_lr", 0.5 * 0.3)]
)
def test_a_centre_moves_in_pixels_or_in_the_splats_middle_size(rate, distance):
    scales = [0.2, 0.3, 0.7]
    photo = draw(splats([[0.2, 0, 3]], scales), CAMERA)
    found = after([step(squared_weight=1, **{rate: 0.5})], splats([[0, 0, 3]], scales), photo)
    assert found.means[0, 0] == pytest.approx(distance, rel=1e-3)


def test_no_splat_grows_past_the_largest_scale():
    steps = [step(squared_weight=1, scale_lr=0.2, largest_scale=0.4)] * 4
    np.testing.assert_allclose(after(steps, photo=BLACK + 255).scales[0, :2], 0.4, rtol=1e-5)


def test_a_splat_that_barely_shows_is_left_alone():
    scene = splats([[-0.5, 0, 3], [0.5, 0, 3]], [[0.3] * 3, [0.01] * 3], 0.6)
    found = after([step(opacity_penalty=1, opacity_lr=0.5, least_weight=5)], scene)
    np.testing.assert_allclose(logit(found.opacities) - logit(0.6), [-0.5, 0], atol=1e-3)


def test_a_splat_that_has_moved_is_seen_where_it_now_is():
    """A second camera sees only the place that the first one's photograph pulls it to."""
    photo = draw(splats([[0.4, 0, 3]], 0.3, 0.6), CAMERA)
    side = gn.Camera(24, 24, 24, 24).with_pose(pose((0.1, 0, 3), (0, np.pi / 2, 0)))
    with closing(Optimizer(BALL, [CAMERA, side], [photo, BLACK])) as optimizer:
        for _ in range(8):
            optimizer.step(0, step(squared_weight=1, centre_pixel_lr=0.5))
        optimizer.step(1, step(opacity_penalty=1, opacity_lr=0.5))
        found = optimizer.scene()
    assert found.means[0, 0] > 0.3
    assert found.opacities[0] < 0.59


def test_a_fully_opaque_splat_can_still_fade():
    found = after([step(opacity_penalty=1, opacity_lr=9)], splats([[0, 0, 3]], 0.3, 1))
    assert 0.3 < found.opacities[0] < 0.7


def test_a_plain_colour_stops_at_black():
    found = after([step(l1_weight=1, color_lr=2)])
    np.testing.assert_allclose(found.colors, 0, atol=1e-6)


def test_bands_have_their_own_rate_and_wait_their_turn():
    scene = with_sh(splats([[0.4, 0.3, 3]], 0.3, 0.6), 2)
    found = after([step(squared_weight=1, color_lr=0.1, sh_lr=0.01, sh_terms=4)], scene)
    np.testing.assert_allclose(found.colors, 0.9, atol=1e-4)
    np.testing.assert_allclose(np.abs(found.sh[0, 1:4]), 0.01, rtol=1e-3)
    assert not found.sh[0, 4:].any()


def test_pulls_add_up_until_they_are_taken():
    with closing(Optimizer(BALL, [CAMERA], [BLACK])) as optimizer:
        pulls = []
        for count in (1, 3, 0):
            for _ in range(count):
                optimizer.step(0, step(squared_weight=1))
            pulls.append(optimizer.take_abs_gradients()[0][0])
    assert pulls[0] > 0
    np.testing.assert_allclose(pulls, np.array([1, 3, 0]) * pulls[0], rtol=1e-4)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_a_pull_counts_by_a_power_of_the_error(power):
    """The L1 loss's gradient is the same for an error twice as large."""
    pulls = []
    for level in (100, 200):
        with closing(
            Optimizer(splats(BALL.means, 0.3, 0.6, 0.0005), [CAMERA], [BLACK + level])
        ) as optimizer:
            optimizer.step(0, step(l1_weight=1, error_emphasis=power))
            pulls.append(optimizer.take_abs_gradients()[0][0])
    assert pulls[1] == pytest.approx(2**power * pulls[0], rel=1e-3)


def pulls_after_a_step(optimizer):
    optimizer.step(0, step(squared_weight=1))
    return optimizer.take_abs_gradients()[0]


def test_a_pull_counts_the_same_across_and_down():
    pulls = []
    for scales in ([0.1, 0.4, 0.1], [0.4, 0.1, 0.1]):
        with closing(Optimizer(splats(BALL.means, scales), [CAMERA], [BLACK])) as optimizer:
            pulls.append(pulls_after_a_step(optimizer)[0])
    assert pulls[0] == pytest.approx(pulls[1], rel=0.01)


def test_both_children_of_a_split_are_drawn_in_its_colour():
    scene = splats([[0, 0, 3], [9, 9, 9]], [0.2, 0.4, 0.1], [0.6, 0], [[1, 1, 1], [0, 0, 0]])
    with closing(Optimizer(scene, [CAMERA], [BLACK])) as optimizer:
        optimizer.split(np.array([0]), np.array([1]))
        first, second = pulls_after_a_step(optimizer)
    assert first == pytest.approx(second, rel=0.01)


def test_a_learned_colour_is_the_one_drawn_next():
    photo = draw(splats(BALL.means, 0.3, 0.6, [0.8, 0.5, 0.3]), CAMERA)
    steps = [step(squared_weight=1, color_lr=rate) for rate in np.geomspace(0.05, 0.005, 100)]
    np.testing.assert_allclose(after(steps, photo=photo).colors, [[0.8, 0.5, 0.3]], atol=0.02)


def test_a_splat_turns_by_the_rotation_rate():
    bar = splats(BALL.means, [0.6, 0.1, 0.1])
    tilted = gn.Scene(bar.means, bar.scales, [[1, 0, 0, 0.2]], bar.opacities, bar.colors)
    found = after([step(squared_weight=1, rotation_lr=0.02)], bar, draw(tilted, CAMERA))
    assert 2 * found.quats[0, 3] == pytest.approx(0.02, rel=0.01)


def test_a_splat_never_shrinks_to_nothing():
    assert after([step(area_penalty=1, scale_lr=200)]).scales.min() > 0


def test_a_gradient_that_overflows_is_passed_over():
    steps = [step(squared_weight=weight, color_lr=0.1) for weight in (1e30, 1)]
    np.testing.assert_allclose(after(steps).colors, 0.9, atol=1e-4)


def test_a_splat_out_of_view_is_left_alone():
    aside = gn.Camera(24, 24, 24, 24, cx=200)
    with closing(Optimizer(BALL, [CAMERA, aside], [BLACK] * 2)) as optimizer:
        for view in (0, 1, 1):
            optimizer.step(view, step(opacity_penalty=1, opacity_lr=0.5))
        assert logit(optimizer.scene().opacities[0]) == pytest.approx(logit(0.6) - 0.5, abs=1e-3)
