"""How fitting weighs its errors and sizes its steps, from start to finish."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.cuda.layout import Step
from ..scene import Scene
from ..sh import coefficient_count
from ..spec import MAX_SH_DEGREE


class Schedule(NamedTuple):
    """Times are shares of the whole run."""

    first: Step
    centre_decay: float  # what is left of the centres' rates at the end
    decay: float  # and of the other rates
    cooling: float  # over this last share all rates also fall to nothing, so that the fit settles
    bands_until: float  # SH bands join one by one, so that they do not explain away the shape
    grow_until: float  # the budget is filled by then
    relocate_until: float

    def with_area_penalty(self, penalty: float) -> Schedule:
        return self._replace(first=self.first._replace(area_penalty=penalty))

    def step_at(self, done: float, scene: Scene, floater_depth: float) -> Step:
        first, heat = self.first, 1 if done <= 1 - self.cooling else (1 - done) / self.cooling
        of_centre, of_others = heat * self.centre_decay**done, heat * self.decay**done
        degree = (
            MAX_SH_DEGREE
            if done >= self.bands_until
            else int(MAX_SH_DEGREE * done / self.bands_until)
        )
        return first._replace(
            pixel_rate=first.pixel_rate * of_centre,
            size_rate=first.size_rate * of_centre,
            rotation_rate=first.rotation_rate * of_others,
            scale_rate=first.scale_rate * of_others,
            opacity_rate=first.opacity_rate * of_others,
            color_rate=first.color_rate * of_others,
            band_rate=first.band_rate * of_others,
            largest_scale=scene.radius,
            floater_depth=floater_depth if done < self.relocate_until else 0,
            sh_terms=coefficient_count(degree),
        )


# Photographs disagree with one another a little, so the loss is the usual robust one.
FROM_POINTS = Schedule(
    Step(
        l1_weight=0.8,
        ssim_weight=0.2,
        opacity_penalty=0.1,
        pixel_rate=0.25,
        size_rate=0.02,
        rotation_rate=5e-3,
        scale_rate=2e-2,
        opacity_rate=3e-2,
        color_rate=1.3e-3,
        band_rate=8e-4,
        floater_fade=0.016,
    ),
    centre_decay=0.14,
    decay=0.7,
    cooling=0.15,
    bands_until=0.35,
    grow_until=0.4,
    relocate_until=0.8,
)

# Renders agree exactly, and the start is already close. Larger rates suit unseen views less.
REFINING = Schedule(
    Step(
        l1_weight=0.2,
        squared_weight=5,
        least_weight=0.02,
        size_rate=0.06,
        rotation_rate=1e-2,
        scale_rate=1.2e-2,
        opacity_rate=5e-2,
        color_rate=8e-3,
        band_rate=1e-3,
    ),
    centre_decay=0.05,
    decay=0.05,
    cooling=0,
    bands_until=0,
    grow_until=0,
    relocate_until=0.7,
)
