import json
import subprocess
import sys

import pytest

from tests.data import REPOSITORY


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.parametrize("kind", ["scenes", "cameras"])
def test_a_damaged_file_is_loaded_or_refused(kind):
    command = [sys.executable, "-m", "tests.io.fuzz", kind, "0", "2000"]
    outcomes = json.loads(subprocess.check_output(command, cwd=REPOSITORY))
    # Damage that every file survived, or none, would not reach far into the readers.
    assert min(outcomes["loaded"], outcomes["refused"]) > 200
