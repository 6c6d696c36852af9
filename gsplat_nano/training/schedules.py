"""Loss weights, learning rates and their schedules, for training and for distillation."""

from __future__ import annotations

from typing import NamedTuple

from ..backends.cuda.structs import Step
from ..geometry.sh import coefficient_count
from ..scene import Scene
from ..spec import MAX_SH_DEGREE

_FLOATER_DEPTH = 0.6  # of the nearest of the first splats


class Schedule(NamedTuple):
    """Learning rates decay exponentially. Times are fractions of the whole run."""

    first: Step  # the settings of the first step
    centre_lr_decay: float  # the centres' final learning rate over their first
    lr_decay: float  # the same for the other parameters
    cooldown: float  # in this last part, the learning rates also fall linearly to zero
    sh_warmup_until: float  # the SH degree rises until then, so that geometry is learned first
    grow_until: float  # the budget is filled by then
    densify_until: float
    decay_until: float = 0  # opacity decays until then, and the rest of the run restores detail

    def with_area_penalty(self, penalty: float) -> Schedule:
        return self._replace(first=self.first._replace(area_penalty=penalty))

    def step_at(self, done: float, scene: Scene, nearest_depth: float) -> Step:
        first, cooldown_factor = (
            self.first,
            1 if done <= 1 - self.cooldown else (1 - done) / self.cooldown,
        )
        centre_factor, other_factor = (
            cooldown_factor * self.centre_lr_decay**done,
            cooldown_factor * self.lr_decay**done,
        )
        degree = (
            MAX_SH_DEGREE
            if done >= self.sh_warmup_until
            else int(MAX_SH_DEGREE * done / self.sh_warmup_until)
        )
        return first._replace(
            centre_pixel_lr=first.centre_pixel_lr * centre_factor,
            centre_size_lr=first.centre_size_lr * centre_factor,
            rotation_lr=first.rotation_lr * other_factor,
            scale_lr=first.scale_lr * other_factor,
            opacity_lr=first.opacity_lr * other_factor,
            color_lr=first.color_lr * other_factor,
            sh_lr=first.sh_lr * other_factor,
            largest_scale=scene.radius,
            opacity_decay=first.opacity_decay if done < self.decay_until else 0,
            floater_depth=_FLOATER_DEPTH * nearest_depth if done < self.densify_until else 0,
            sh_terms=coefficient_count(degree),
        )


# For photographs. They are not exactly consistent, so the loss is that of 3DGS (Kerbl et al. 2023):
# L1 and SSIM. Some L2 keeps it from giving up on small parts that are very wrong.
FROM_POINTS = Schedule(
    Step(
        l1_weight=0.7,
        squared_weight=3,
        ssim_weight=0.3,
        opacity_penalty=0.1,
        opacity_decay=0.14,
        error_emphasis=1,
        centre_pixel_lr=0.25,
        centre_size_lr=0.04,
        rotation_lr=8e-3,
        scale_lr=3e-2,
        opacity_lr=3.5e-2,
        color_lr=1.3e-3,
        sh_lr=1e-3,
        floater_fade=0.016,
    ),
    centre_lr_decay=0.14,
    lr_decay=0.8,
    cooldown=0.15,
    sh_warmup_until=0.3,
    grow_until=0.3,
    densify_until=0.8,
    decay_until=0.55,
)

# For going on from a scene that is fitted already. It needs its whole SH from the first step, its
# centres start at the learning rate at which FROM_POINTS leaves them, and its opacity has decayed.
FROM_A_SCENE = FROM_POINTS._replace(
    first=FROM_POINTS.first._replace(
        centre_pixel_lr=FROM_POINTS.first.centre_pixel_lr * FROM_POINTS.centre_lr_decay,
        centre_size_lr=FROM_POINTS.first.centre_size_lr * FROM_POINTS.centre_lr_decay,
    ),
    centre_lr_decay=1,
    sh_warmup_until=0,
    decay_until=0,
)

# For distillation. Renders are exactly consistent, so the loss is mostly L2. The start is already
# close, and larger learning rates generalise worse to unseen views.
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
    centre_lr_decay=0.05,
    lr_decay=0.05,
    cooldown=0,
    sh_warmup_until=0,
    grow_until=0,
    densify_until=0.7,
)
