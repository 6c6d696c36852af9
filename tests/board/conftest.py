"""A Jetson made of files and stub programs."""

import os

import pytest

from gsplat_nano.board import jetson

NANO_RELEASE = "# R32 (release), REVISION: 7.6, GCID: 38171779, BOARD: t210ref, EABI: aarch64\n"


class Board:
    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def has_program(self, name, script):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def set_power_mode(self, mode):
        self.has_program(
            "nvpmodel", f"echo 'NVPM WARN: fan mode is not set!\nNV Power Mode: {mode}\n0'"
        )

    def set_clock(self, now, lowest, highest, gpu="57000000.gpu"):
        for name, mhz in {"cur": now, "min": lowest, "max": highest}.items():
            self.write(f"sys/class/devfreq/{gpu}/{name}_freq", f"{round(mhz * 1e6)}\n")

    def reports(self, *lines):
        """tegrastats prints these, and runs on until it is ended."""
        self.has_program("tegrastats", "echo '{}'; exec sleep 60".format("\n".join(lines)))


@pytest.fixture
def board(tmp_path, monkeypatch):
    """Not yet a Jetson."""
    monkeypatch.setattr(jetson, "ROOT", tmp_path / "root")
    monkeypatch.setenv("PATH", str(tmp_path / "root" / "bin"), prepend=os.pathsep)
    return Board(tmp_path / "root")


@pytest.fixture
def nano(board):
    """At full speed."""
    board.write("etc/nv_tegra_release", NANO_RELEASE)
    board.write("proc/device-tree/model", "NVIDIA Jetson Nano Developer Kit\0")
    board.set_power_mode("MAXN")
    board.set_clock(921.6, 921.6, 921.6)
    return board
