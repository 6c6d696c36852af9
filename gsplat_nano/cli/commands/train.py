from __future__ import annotations

import json
import time
from pathlib import Path

import click

from .. import options
from ..footage import find_poses, frames_option, summary_of
from ..messages import exit_as_interrupted, one_line, progress
from ..outputs import check_scene_output, refuse_to_overwrite
from ..results import camera_file_of, save_result

_CHECKED_SPLATS = 20_000  # enough to show where the scene will lie


@click.command()
@click.argument("source", type=click.Path(path_type=Path))
@options.scene_output
@options.splats
@click.option("--steps", type=options.COUNT, default=7000, show_default=True, help="One view each.")
@options.longest_side
@click.option(
    "--start", "start_source", metavar="SCENE", help="Go on from a scene of this capture."
)
@click.option(
    "--dataset",
    "kept_in",
    metavar="FOLDER",
    type=click.Path(path_type=Path),
    help="Where to keep the poses that are found. SOURCE.dataset by default.",
)
@frames_option
@click.option(
    "--eval",
    "is_judged",
    is_flag=True,
    help="Hold out the dataset's test split, or else every eighth photograph, and score on those.",
)
@options.as_json
def train(
    source: Path,
    output: Path,
    splats: int,
    steps: int,
    longest_side: int,
    start_source: str | None,
    kept_in: Path | None,
    frames: int | None,
    is_judged: bool,
    as_json: bool,
) -> None:
    """Learns a scene from a video, photographs or a dataset. Needs a GPU.

    SOURCE is a video, a folder of photographs, or a COLMAP or nerfstudio folder. The first two get
    their poses as in `gsplat-nano poses`. The cameras are saved beside the scene, as
    NAME.cameras.json. Ctrl-C saves the scene so far.

    \b
    Examples:
      gsplat-nano train walk.mp4 -o scene.ply
      gsplat-nano train dataset/ --splats 200000 --steps 15000 --eval -o scene.ply
      gsplat-nano train walk.mp4 --start scene.ply --splats 200000 -o finer.ply
    """
    from ... import training
    from ...backends.cuda.constants import MAX_PANEL
    from ...io.cameras.contents import folder_of
    from ...io.cameras.entries import refuse_other_files
    from ...io.datasets import footage_path, load_dataset, without_hidden
    from ...io.scenes import load
    from ...io.scenes.writing import check_writable
    from ...io.sources import resolve
    from ...quality.comparison import compare
    from ...training.loop import Interrupted
    from ...training.poses import kept_poses
    from ...training.poses.folder import default_folder
    from ...training.start import first_splats

    if longest_side > MAX_PANEL:
        raise click.UsageError(f"--longest-side must be at most {MAX_PANEL} for training.")
    if footage := footage_path(source):
        kept_in = kept_in or default_folder(footage)
    elif kept_in or frames:
        raise click.UsageError(
            "--dataset and --frames are for a video or photographs with no poses."
        )
    elif source.is_file():
        refuse_other_files(resolve(source))
    folders = folder_of(source), kept_in
    check_scene_output(output, source, start_source, *folders)
    camera_file = camera_file_of(output)
    refuse_to_overwrite(camera_file, *folders)
    start = None if start_source is None else load(start_source)
    training.check_can_train(splats, start)

    if footage and kept_in:
        poses_of = find_poses if start is None else kept_poses
        click.echo(summary_of(poses_of(footage, kept_in, frames)), err=True)
    dataset = load_dataset(kept_in or source, longest_side)
    fitted, held_out = dataset.split() if is_judged else (dataset, None)
    if held_out:
        held_out = without_hidden(held_out)  # which may raise, so not after the training
    check_writable(first_splats(fitted, min(splats, _CHECKED_SPLATS), most_swept=1), output)
    started, is_finished = time.perf_counter(), True
    try:
        with progress(steps, "step") as bar:
            scene = training.train(fitted, splats, steps, bar.update, start)
    except Interrupted as interruption:
        scene, is_finished = interruption.scene, False
    seconds = time.perf_counter() - started
    scene = save_result(scene, output, dataset.cameras)
    if not is_finished:
        exit_as_interrupted(f"{output} holds what had been learned.")

    scores = compare(scene, held_out) if held_out else None
    if as_json:
        report = {"output": str(output), "cameras": str(camera_file), "splats": len(scene)}
        report.update(dataset=str(kept_in or source), seconds=seconds)
        report.update(held_out=scores and scores.as_dict())
        click.echo(json.dumps(report, indent=2))
        return
    click.echo(f"Wrote {output} and {camera_file}: {len(scene):,} splats, in {seconds:.0f} s.")
    if scores:
        click.echo(f"On {len(scores.views)} photographs that it was not shown: {scores}.")
        click.echo(f"Held out: {one_line(str(scores.protocol))}.")
