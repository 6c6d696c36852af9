"""The choices of install.sh, on machines made of a few stub programs."""

import shlex
import shutil
import subprocess
import sys

import pytest

from tests.data import REPOSITORY

PYTHON_36 = "exit 1"  # fails each of the script's version checks


class Machine:
    def __init__(self, folder):
        self.folder, self.release = folder, folder / "nv_tegra_release"
        (folder / "bin").mkdir()
        for name in ("dirname", "ln"):
            (folder / "bin" / name).symlink_to(shutil.which(name))
        self.has("sudo", 'exec "$@"')

    def has(self, name, script):
        path = self.folder / "bin" / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def has_driver(self, cuda, capability):
        header = f"| NVIDIA-SMI 580.65    Driver Version: 580.65    CUDA Version: {cuda}     |"
        self.has("nvidia-smi", f"[ $# = 0 ] && echo '{header}' || echo {capability}")

    def has_venv(self, minor):
        """Its Python says that it is 3.MINOR, and its pip only prints its arguments."""
        path = self.folder / "env/bin/python"
        path.parent.mkdir(parents=True)
        pretend = f"import sys; sys.version_info = (3, {minor}, 0)"
        path.write_text(
            f'#!/bin/sh\n[ "$1" = -c ] || {{ echo "$@"; exit; }}\n'
            f'exec {shlex.quote(sys.executable)} -c "{pretend}; $2"\n'
        )
        path.chmod(0o755)

    def is_jetson(self, release, revision):
        self.release.write_text(
            f"# R{release} (release), REVISION: {revision}, GCID: 38171779, BOARD: t210ref\n"
        )

    def run(self, function, **variables):
        script = f'source "$1"; tegra_release=$2; {function}'
        return subprocess.run(
            [shutil.which("bash"), "-c", script, "-", REPOSITORY / "install.sh", self.release],
            env={"PATH": self.folder / "bin", "HOME": self.folder, "VENV": "env", **variables},
            cwd=self.folder,
            capture_output=True,
            text=True,
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("release", "revision", "extra"),
    [
        (32, "7.6", "nano"),
        (32, "4.4", "nano"),
        (35, "6.0", "cuda11"),
        (36, "4.3", "cuda12"),
        (38, "2.0", "cuda13"),
        (39, "2.1", "cuda13"),
    ],
)
def test_jetpack_decides_the_cupy(machine, release, revision, extra):
    machine.is_jetson(release, revision)
    machine.has_driver("13.0", "8.7")
    assert machine.run("gpu_extra").stdout.split() == [extra]


def test_a_jetpack_without_cuda_10_2_stops_the_install(machine):
    machine.is_jetson(32, "3.1")
    done = machine.run("install_package .")
    assert done.returncode
    assert done.stderr == "Error: L4T 32.3 is older than CUDA 10.2. Flash JetPack 4.6.\n"


@pytest.mark.parametrize(
    ("cuda", "capability", "extras"),
    [
        ("13.0", "12.0", ["cuda13"]),
        ("13.0", "7.5", ["cuda13"]),
        ("13.0", "6.1", ["cuda12"]),
        ("13.0", "'[N/A]'", ["cuda12"]),
        ("12.4", "9.0", ["cuda12"]),
        ("11.4", "3.7", ["cuda11"]),
        ("10.1", "3.0", []),
    ],
)
def test_driver_and_card_decide_the_cupy(machine, cuda, capability, extras):
    machine.has_driver(cuda, capability)
    assert machine.run("gpu_extra").stdout.split() == extras


@pytest.mark.parametrize(
    ("minor", "cuda", "extra"),
    [(8, "13.0", "cuda12"), (9, "13.0", "cuda12"), (10, "13.0", "cuda13"), (8, "11.4", "cuda11")],
)
def test_the_python_also_decides_the_cupy(machine, minor, cuda, extra):
    machine.has_driver(cuda, "9.0")
    machine.has_venv(minor)
    assert f"--editable .[{extra},view]" in machine.run("install_package . view").stdout


def test_the_cupy_is_chosen_for_the_python_of_a_new_environment(machine):
    machine.has_driver("13.0", "9.0")
    machine.has_venv(8)
    (machine.folder / "env").rename(machine.folder / "made")
    machine.has("python3", '[ "$2" != venv ] || ln -s made env')
    assert "--editable .[cuda12]" in machine.run("install_package .").stdout


@pytest.mark.parametrize(
    ("release", "minor", "message"),
    [(32, 13, "3.8 to 3.12"), (32, 12, ""), (39, 8, "3.9 or later"), (39, 12, "")],
)
def test_a_python_that_the_boards_cupy_lacks_is_refused(machine, release, minor, message):
    machine.is_jetson(release, "7.6")
    machine.has_venv(minor)
    done = machine.run("install_package .")
    assert bool(done.returncode) == bool(message)
    assert message in done.stderr


def test_no_driver_means_no_cupy(machine):
    done = machine.run("gpu_extra")
    assert (done.returncode, done.stdout) == (0, "")
    assert "numpy will draw" in done.stderr


def test_jetpack_4_gets_python_3_8_from_apt_once(machine):
    machine.has("python3", PYTHON_36)
    machine.has("packaged-python", 'echo "$@" >>python.log')
    machine.has("apt-get", 'echo "$@" >>apt.log; ln -sf packaged-python bin/python3.8')
    for _ in range(2):
        assert machine.run("make_venv").returncode == 0
    assert (machine.folder / "apt.log").read_text().splitlines() == [
        "update",
        "install --yes python3-venv python3.8 python3.8-venv",
    ]
    assert "-m venv env" in (machine.folder / "python.log").read_text()


def test_a_system_without_python_gets_its_own_from_apt(machine):
    machine.has("packaged-python", "")
    machine.has("apt-get", 'echo "$@"; ln -sf packaged-python bin/python3')
    done = machine.run("make_venv")
    assert (done.returncode, done.stdout) == (0, "update\ninstall --yes python3-venv\n")


def test_uv_is_preferred_to_sudo(machine):
    machine.has("python3", PYTHON_36)
    machine.has("uv", 'echo "$@"')
    done = machine.run("make_venv")
    assert (done.returncode, done.stdout) == (0, "venv --seed --allow-existing --python 3.11 env\n")


def test_a_refused_sudo_leaves_the_command_to_run(machine):
    machine.has("python3", PYTHON_36)
    machine.has("apt-get", "exit 100")
    done = machine.run("make_venv")
    assert done.returncode
    assert "Run 'sudo apt-get install python3-venv python3.8 python3.8-venv'" in done.stderr


def test_an_unfit_python_of_the_users_choice_is_not_replaced(machine):
    machine.has("python3", f'exec {shlex.quote(sys.executable)} "$@"')
    machine.has("python3.6", PYTHON_36)
    done = machine.run("make_venv", PYTHON="python3.6")
    assert done.returncode
    assert "PYTHON=python3.6 is not Python 3.8 or later" in done.stderr
