"""How fitting weighs its errors and sizes its steps, from start to finish."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.cuda.structs import Step
from ..geometry.sh import coefficient_count
from ..scene import Scene
from ..spec import MAX_SH_DEGREE


class Schedule(NamedTuple):
    """Times are shares of the whole run."""

    first: Step
    centre_decay: float  # what is left of the centres' rates at the end
    decay: float  # and of the other rates
    cooling: float  # over this last share all rates also fall to nothing, so that the fit settles
    bands_until: float  # SH bands join one by one, so that they do not explain away the shape
    grow_until: float  # the budget is filled by then
    densify_until: float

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
            centre_pixel_lr=first.centre_pixel_lr * of_centre,
            centre_size_lr=first.centre_size_lr * of_centre,
            rotation_lr=first.rotation_lr * of_others,
            scale_lr=first.scale_lr * of_others,
            opacity_lr=first.opacity_lr * of_others,
            color_lr=first.color_lr * of_others,
            sh_lr=first.sh_lr * of_others,
            largest_scale=scene.radius,
            floater_depth=floater_depth if done < self.densify_until else 0,
            sh_terms=coefficient_count(degree),
        )


# Photographs disagree with one another a little, so the loss is the usual robust one.
FROM_POINTS = Schedule(
    Step(
        l1_weight=0.8,
        ssim_weight=0.2,
        opacity_penalty=0.1,
        centre_pixel_lr=0.25,
        centre_size_lr=0.02,
        rotation_lr=5e-3,
        scale_lr=2e-2,
        opacity_lr=3e-2,
        color_lr=1.3e-3,
        sh_lr=8e-4,
        floater_fade=0.016,
    ),
    centre_decay=0.14,
    decay=0.7,
    cooling=0.15,
    bands_until=0.35,
    grow_until=0.4,
    densify_until=0.8,
)

# Renders agree exactly, and the start is already close. Larger rates suit unseen views less.
REFINING = Schedule(
    Step(
        l1_weight=0.2,
        squared_weight=5,
        least_weight=0.02,
        centre_size_lr=0.06,
        rotation_lr=1e-2,
        scale_lr=1.2e-2,
        opacity_lr=5e-2,
        color_lr=8e-3,
        sh_lr=1e-3,
    ),
    centre_decay=0.05,
    decay=0.05,
    cooling=0,
    bands_until=0,
    grow_until=0,
    densify_until=0.7,
)
