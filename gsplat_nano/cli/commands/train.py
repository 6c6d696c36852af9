from __future__ import annotations

import json
import time
from pathlib import Path

import click

from .. import options
from ..messages import exit_as_interrupted, one_line, progress
from ..outputs import check_scene_output, refuse_to_overwrite
from ..results import camera_file_of, save_result

_CHECKED_SPLATS = 20_000  # enough to show where the scene will lie


@click.command()
@click.argument("source", metavar="DATASET", type=click.Path(path_type=Path))
@options.scene_output
@options.splats
@click.option("--steps", type=options.COUNT, default=7000, show_default=True, help="One view each.")
@options.longest_side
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
    is_judged: bool,
    as_json: bool,
) -> None:
    """Learns a scene from a COLMAP or nerfstudio folder. Needs a GPU.

    The cameras are saved beside the scene, as NAME.cameras.json. Ctrl-C saves the scene so far.

    \b
    Examples:
      gsplat-nano train dataset/ -o scene.ply
      gsplat-nano train dataset/ --splats 200000 --steps 15000 --eval -o scene.ply
    """
    from ... import training
    from ...backends.cuda.constants import MAX_PANEL
    from ...io.cameras.contents import folder_of
    from ...io.cameras.entries import refuse_other_files
    from ...io.datasets import load_dataset
    from ...io.scenes.writing import check_writable
    from ...io.sources import resolve
    from ...quality.comparison import compare
    from ...training.loop import Interrupted
    from ...training.start import first_splats

    if longest_side > MAX_PANEL:
        raise click.UsageError(f"--longest-side must be at most {MAX_PANEL} for training.")
    if source.is_file():
        refuse_other_files(resolve(source))
    folder = folder_of(source)
    check_scene_output(output, source, folder)
    camera_file = camera_file_of(output)
    refuse_to_overwrite(camera_file, folder)
    training.require_gpu()

    dataset = load_dataset(source, longest_side)
    fitted, held_out = dataset.split() if is_judged else (dataset, None)
    check_writable(first_splats(fitted, min(splats, _CHECKED_SPLATS)), output)
    started, is_finished = time.perf_counter(), True
    try:
        with progress(steps, "step") as bar:
            scene = training.train(fitted, splats, steps, bar.update)
    except Interrupted as interruption:
        scene, is_finished = interruption.scene, False
    seconds = time.perf_counter() - started
    scene = save_result(scene, output, dataset.cameras)
    if not is_finished:
        exit_as_interrupted(f"{output} holds what had been learned.")

    scores = compare(scene, held_out) if held_out else None
    if as_json:
        report = {"output": str(output), "cameras": str(camera_file), "splats": len(scene)}
        report.update(seconds=seconds, held_out=scores and scores.as_dict())
        click.echo(json.dumps(report, indent=2))
        return
    click.echo(f"Wrote {output} and {camera_file}: {len(scene):,} splats, in {seconds:.0f} s.")
    if scores:
        click.echo(f"On {len(scores.views)} photographs that it was not shown: {scores}.")
        click.echo(f"Held out: {one_line(str(scores.protocol))}.")
