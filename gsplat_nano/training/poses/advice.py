"""Says which pictures could not be placed, why, and what to shoot differently."""

from __future__ import annotations

from itertools import groupby
from statistics import median

from .pictures import Picture
from .sfm import Placement

_REMEDIES = {
    "blurred": "Move more slowly, or add light.",
    "plain or dark": "Keep things with a pattern in view, and light them well.",
    "too little overlap": "Move in small steps, so that each view shares two thirds with the last.",
    "a separate group": "Add views that lead from that group to the rest, with no cut or jump.",
}
FROM_ONE_SPOT = (
    "Depth shows only when the camera changes place: walk round the subject, rather than turn or "
    "zoom on one spot."
)
UNSOUND = (
    "The poses contradict many of the matched features, so the scene may be poor. Keep the subject "
    "still and the zoom fixed, use the main lens, and turn off strong video stabilisation."
)
_BLANK = 2  # grey levels of coarse detail
_RUNS_NAMED = 6


def causes(pictures: list[Picture], placement: Placement) -> dict[str, str]:
    """The likely cause for each picture that was not placed, by its name."""
    coarse = median(picture.detail.coarse for picture in pictures)
    crispness = median(map(_crispness, pictures))

    def cause(picture: Picture) -> str:
        if picture.file in placement.apart:
            return "a separate group"
        if picture.detail.coarse < max(_BLANK, 0.25 * coarse):
            return "plain or dark"
        return "blurred" if _crispness(picture) < 0.4 * crispness else "too little overlap"

    return {each.name: cause(each) for each in pictures if each.file not in placement.placed}


def explanation(pictures: list[Picture], unplaced: dict[str, str]) -> str:
    """Neighbours with one cause are named together. The remedies follow."""
    runs = [
        f"{_span(list(run))} ({cause})"
        for cause, run in groupby(pictures, lambda picture: unplaced.get(picture.name))
        if cause
    ]
    more = f", and {len(runs) - _RUNS_NAMED} more stretches" * (len(runs) > _RUNS_NAMED)
    remedies = (remedy for cause, remedy in _REMEDIES.items() if cause in unplaced.values())
    return f"{', '.join(runs[:_RUNS_NAMED])}{more}. {' '.join(remedies)}"


def _crispness(picture: Picture) -> float:
    return picture.detail.fine / max(picture.detail.coarse, _BLANK)


def _span(run: list[Picture]) -> str:
    first, last = _label(run[0]), _label(run[-1])
    return first if first == last else f"{first} to {last}"


def _label(picture: Picture) -> str:
    """For a video, the time that a player shows."""
    if picture.timestamp is None:
        return picture.name
    minutes, seconds = divmod(round(picture.timestamp, 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f}"
