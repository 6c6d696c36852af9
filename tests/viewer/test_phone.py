"""The page on small screens, by touch."""

import itertools
import time
from dataclasses import replace

import pytest
from PIL import Image

import gsplat_nano as gn
from tests.viewer.browser import FRONT, opened, touch, wait_for_camera
from tests.views.shapes import cloud, drifting

SIZES = [(320, 480), (320, 568), (390, 844), (480, 320), (568, 320), (844, 390), (768, 1024)]
HAZE = cloud(400)
HAZE = gn.Scene(HAZE.means, 8 * HAZE.scales, HAZE.quats, HAZE.opacities / 8, HAZE.colors)
LONG = "a_capture_of_the_garden_with_a_very_long_name"
PANELS = """() => [...document.querySelectorAll("body .panel:not(dialog), #marker")]
  .filter((panel) => panel.checkVisibility())
  .map((panel) => ({ name: panel.id || panel.tagName, ...panel.getBoundingClientRect().toJSON() }))
"""
SPILLS = "panel => panel.scrollWidth > panel.clientWidth || panel.scrollHeight > panel.clientHeight"


@pytest.fixture(scope="module")
def crowded(browser, tmp_path_factory):
    """A page with every control that there is: a timeline, scenes, a photograph and a legend."""
    folder = tmp_path_factory.mktemp("phone")
    paths = [folder / run / f"{LONG}.ply" for run in (f"{LONG}_1", f"{LONG}_2", "third")]
    for path in paths:
        path.parent.mkdir()
        gn.save(drifting(HAZE), path)
    Image.new("RGB", (400, 250)).save(folder / "a.png")
    cameras = [replace(FRONT, name=f"{LONG}_{i}.png", image_path=folder / "a.png") for i in (1, 2)]
    with opened(browser, [*map(gn.load, paths)], cameras, size=SIZES[0], is_mobile=True) as page:
        page.tap("#modes [value=overlap]")
        page.wait_for_selector("#legend")
        yield page


@pytest.fixture(params=SIZES, ids=str)
def phone(crowded, request):
    width, height = request.param
    crowded.set_viewport_size({"width": width, "height": height})
    crowded.keyboard.press("r")
    crowded.wait_for_selector(f"body.sharp #size:text-is('{width}×{height}')", state="attached")
    return crowded


def assert_nothing_overlaps(page):
    panels, size = page.evaluate(PANELS), page.viewport_size
    for panel in panels:
        assert 0 <= panel["left"] < panel["right"] <= size["width"], panel
        assert 0 <= panel["top"] < panel["bottom"] <= size["height"], panel
    for a, b in itertools.combinations(panels, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        assert min(across, down) <= 0, (a, b)


def free_places(page):
    """The middle and two corners of what the panels leave of the picture."""
    above, below = page.locator("#top").bounding_box(), page.locator("footer").bounding_box()
    top, bottom, width = above["y"] + above["height"], below["y"], page.viewport_size["width"]
    return [(width / 2, (top + bottom) / 2), (20, top + 12), (width - 20, bottom - 12)]


def test_a_pixels_panel_covers_nothing_and_its_shares_add_up(phone):
    assert_nothing_overlaps(phone)
    for place in free_places(phone):
        touch(phone, [place])
        phone.wait_for_selector("#probe")
        assert_nothing_overlaps(phone)
        assert not phone.locator("#probe").evaluate(SPILLS)
        shares = phone.locator("#shares td:last-child").all_inner_texts()
        assert sum(float(share[:-1]) for share in shares) == pytest.approx(100, abs=0.6)
        phone.tap("#close-probe")


def test_a_double_tap_gets_past_the_first_taps_panel(phone):
    (x, y), now = free_places(phone)[0], time.time() - 1
    touch(phone, [(x, y)], timestamp=now)
    phone.wait_for_selector("#probe")
    touch(phone, [(x + 8, y + 8)], timestamp=now + 0.2)
    wait_for_camera(phone, "")
    assert phone.is_hidden("#probe")


def test_help_closes_by_touch(phone):
    phone.tap("#show-help")
    phone.locator("#help").evaluate("help => help.scrollTo(0, help.scrollHeight)")
    box = phone.locator("#close-help").bounding_box()
    assert 0 <= box["y"] <= phone.viewport_size["height"] - box["height"]
    phone.tap("#close-help")
    phone.wait_for_selector("#help", state="hidden")


def test_long_names_look_different(crowded):
    crowded.set_viewport_size({"width": 320, "height": 568})
    in_sight = """button => {
      const range = new Range(), text = button.firstChild;
      const { right } = button.getBoundingClientRect();
      return [...text.data].filter((_, i) => {
        range.setStart(text, i);
        range.setEnd(text, i + 1);
        return range.getBoundingClientRect().right < right - 20; // before the ellipsis
      }).join("");
    }"""
    assert (
        len({button.evaluate(in_sight) for button in crowded.locator("#scenes button").all()}) == 3
    )
    assert crowded.locator("#cameras option").all_text_contents()[1:] == ["…1.png", "…2.png"]
