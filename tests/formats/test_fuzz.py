import json
import subprocess
import sys

import pytest

from tests.data import REPOSITORY


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_damaged_file_gives_a_scene_or_a_refusal(tmp_path):
    command = [sys.executable, "-m", "tests.formats.fuzz", tmp_path, "0", "2000"]
    outcomes = json.loads(subprocess.check_output(command, cwd=REPOSITORY))
    # Damage that every file survived, or none, would not reach far into the readers.
    assert min(outcomes["loaded"], outcomes["refused"]) > 200
