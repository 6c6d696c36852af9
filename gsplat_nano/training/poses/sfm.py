"""Runs structure from motion (worker/) in a process of its own, and follows its progress.

So Ctrl-C stops COLMAP at once, its log stays off the terminal, its failed checks cannot abort the
caller's program, and its memory is free again before training.
"""

from __future__ import annotations

import json
import os
import platform
import re
import signal
import subprocess
import sys
from collections import deque
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ...errors import SplatError
from .pictures import Picture, StageProgress

PICTURES, JOB_FILE, RESULT_FILE = "pictures", "job.json", "result.json"

_STAGE_MARK = "Stage: "
_PROGRESS = re.compile(r"\[(\d+)/(\d+)\]")  # as COLMAP logs it
_OLDEST_PYTHON = 3, 10


class Placement(NamedTuple):
    placed: list[str]  # by `Picture.file`
    apart: list[str]  # those that fit each other, but not the placed ones
    is_well_matched: bool  # if so and none is placed, parallax is what they lack
    is_sound: bool  # the poses agree with the matches
    reprojection_error: float  # the mean, in pixels


def require_pycolmap(arguments: str) -> None:
    """`arguments` are those of the `poses` command that would do the same elsewhere."""
    if find_spec("pycolmap"):
        return
    is_arm_linux = sys.platform == "linux" and platform.machine() != "x86_64"
    if not is_arm_linux and sys.version_info >= _OLDEST_PYTHON:
        raise SplatError("Finding poses needs the `poses` extra: pip install 'pycolmap>=4.2'")
    system = platform.machine() if is_arm_linux else f"Python {platform.python_version()}"
    raise SplatError(
        f"Finding poses needs pycolmap, which has no package for {system}. On an x86-64 PC with "
        "Python 3.10 or later, which needs no GPU, run `pip install '.[poses]'` in gsplat-nano's "
        f"folder, and then `gsplat-nano poses {arguments}`. Copy the folder that it writes to this "
        "machine, and train on that."
    )


def announce(stage: str) -> None:
    """For the worker to call."""
    print(f"{_STAGE_MARK}{stage}", flush=True)


def place(pictures: list[Picture], work: Path, progress: StageProgress) -> Placement:
    """From the pictures in work/pictures, writes the model work/sparse/0, if one is found."""
    (work / JOB_FILE).write_text(json.dumps([[p.file, p.name, p.lens] for p in pictures]))
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    stage, last_lines = "", deque(["it gave no reason"], maxlen=100)
    with subprocess.Popen(
        [sys.executable, "-m", f"{__package__}.worker"],
        cwd=work,
        env={**os.environ, "PYTHONPATH": search_path},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as worker:
        assert worker.stdout
        try:
            for line in worker.stdout:
                last_lines.append(line.strip())
                if line.startswith(_STAGE_MARK):
                    stage = line[len(_STAGE_MARK) :].strip()
                    progress(stage, 0, 0)
                elif counts := _PROGRESS.search(line):
                    progress(stage, int(counts[1]), int(counts[2]))
        except BaseException:
            worker.kill()
            worker.wait()
            raise
    if worker.returncode == -signal.SIGKILL:
        raise SplatError("COLMAP was killed, probably for lack of memory. Use fewer frames.")
    if worker.returncode:
        reason = next((line for line in last_lines if "Check failed" in line), last_lines[-1])
        raise SplatError(f"COLMAP failed (status {worker.returncode}): {reason[:300]}")
    return Placement(*json.loads((work / RESULT_FILE).read_text()))
