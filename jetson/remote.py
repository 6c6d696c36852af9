"""One folder on another machine, reached with the system's ssh."""

from __future__ import annotations

import posixpath
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Iterator

from gsplat_nano.errors import SplatError
from gsplat_nano.support.files import sha256_of

_SSH_FAILED = 255
_SSH_OPTIONS = (
    "StrictHostKeyChecking=ask",  # whatever the user's config says
    "LogLevel=ERROR",
    "ConnectTimeout=20",
    "ServerAliveInterval=10",  # a link that goes silent is given up after a minute
    "ServerAliveCountMax=6",
    "ControlMaster=auto",  # one connection, so one password
    "ControlPersist=300",
)

# Each takes a file's path and its SHA-256 as $1 and $2. A partial upload never gets that path.
_HAS_FILE = '[ -f "$1" ] && [ "$(sha256sum <"$1")" = "$2  -" ] && echo yes || true'
_STORE_FILE = (
    'mkdir -p "$(dirname "$1")" && cat >.partial'
    ' && [ "$(sha256sum <.partial)" = "$2  -" ] && mv .partial "$1"'
)

# Processes left by a dropped connection must end first, or they would distort the timings.
_ALONE = ["flock", ".lock"]

# A shell's start-up files may print, as a robot's often do. The command's output follows this.
_MARK = "gsplat-nano-output"


@dataclass(frozen=True)
class Remote:
    ssh: list[str]
    destination: str
    folder: str

    def send(self, file: Path, subfolder: str) -> str:
        """Copies a file, unless it is there already, and returns its path there."""
        path, digest = posixpath.join(subfolder, file.name), sha256_of(file)
        step = f"Sending {posixpath.normpath(path)}"
        if not self._run(step, ["sh", "-c", _HAS_FILE, "sh", path, digest]):
            _announce(step)
            with file.open("rb") as content:
                self._run(step, ["sh", "-c", _STORE_FILE, "sh", path, digest], content)
        return path

    def output(self, step: str, command: list[str]) -> bytes:
        _announce(step)
        return self._run(step, [*_ALONE, *command])

    def show(self, step: str, command: list[str]) -> None:
        """Runs a command on the user's terminal, if there is one: sudo may want a password."""
        _announce(step)
        terminal = "-t" if sys.stdin.isatty() else "-T"
        ssh = self._ssh_command(shlex.join([*_ALONE, *command]), terminal)
        done = subprocess.run(ssh, stdout=sys.stderr)
        self._check(step, done.returncode)

    def _run(self, step: str, command: list[str], stdin: IO | int = subprocess.DEVNULL) -> bytes:
        ssh = self._ssh_command(f"printf {_MARK} && {shlex.join(command)}", "-T")
        done = subprocess.run(ssh, stdin=stdin, stdout=subprocess.PIPE)
        self._check(step, done.returncode)
        return done.stdout.partition(_MARK.encode())[2]

    def _ssh_command(self, quoted_command: str, terminal: str) -> list[str]:
        folder = shlex.quote(posixpath.join(".", self.folder))  # never read as an option
        line = f"mkdir -p {folder} && cd {folder} && {quoted_command}"
        return [*self.ssh, terminal, "--", self.destination, line]

    def _check(self, step: str, status: int) -> None:
        if status == _SSH_FAILED:
            raise SplatError(
                f"{step}: the connection to {self.destination} failed or dropped. Once plain ssh"
                " gets in, run this again: whole files and the install are kept."
            )
        if status:
            raise SplatError(f"{step} failed on {self.destination}, for the reason above.")


@contextmanager
def connect(destination: str, folder: str, config: Path | None) -> Iterator[Remote]:
    with tempfile.TemporaryDirectory() as sockets:
        ssh = ["ssh", "-S", f"{sockets}/ssh", *(f"-o{option}" for option in _SSH_OPTIONS)]
        if config:
            ssh += ["-F", str(config)]
        try:
            yield Remote(ssh, destination, folder)
        finally:
            subprocess.run([*ssh, "-O", "exit", "--", destination], capture_output=True)


def _announce(step: str) -> None:
    print(f"{step}...", file=sys.stderr)
