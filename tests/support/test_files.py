import os
import signal
import subprocess
import sys

import pytest

from gsplat_nano import SplatError
from gsplat_nano.support import files
from gsplat_nano.support.files import atomic_write
from tests.data import REPOSITORY


@pytest.fixture(autouse=True, params=["unnamed", "named"])
def partial_files(request, monkeypatch):
    """As on ext4, and as on FAT."""
    if request.param == "named":
        monkeypatch.setattr(files, "_open_unnamed", lambda folder: None)
    return request.param


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_links_and_permissions_are_kept(tmp_path):
    path, link = tmp_path / "private", tmp_path / "link"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(path) as file:
            file.write(b"new")
        assert reader.read() == b"new"


def test_errors_name_the_callers_path(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent/out"), atomic_write(
        tmp_path / "absent/out"
    ):
        pass


def test_a_write_protected_file_and_a_loop_of_links_are_refused(tmp_path):
    (tmp_path / "kept").write_bytes(b"old")
    (tmp_path / "kept").chmod(0o444)
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in (("kept", "write-protected"), ("loop", "loop of"), ("loop/a", "loop of")):
        with pytest.raises(SplatError, match=f"{name} .*{cause}"), atomic_write(tmp_path / name):
            pass
    assert (tmp_path / "kept").read_bytes() == b"old"


_ENDED_WHILE_WRITING = """
import os, sys, threading
from pathlib import Path
from gsplat_nano.support import files

path, number, partial_files, thread = sys.argv[1:]
if partial_files == "named":
    files._open_unnamed = lambda folder: None

def write():
    with files.atomic_write(Path(path)) as file:
        file.write(bytes(100_000))
        os.kill(os.getpid(), int(number))
        threading.Event().wait(30)

if thread == "main":
    write()
with files.tidy_termination():
    worker = threading.Thread(target=write)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
"""


@pytest.mark.parametrize("thread", ["main", "worker"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_behind(number, thread, partial_files, tmp_path):
    (path := tmp_path / "out").write_bytes(b"old")
    arguments = [path, str(int(number)), partial_files, thread]
    ended = subprocess.run(
        [sys.executable, "-c", _ENDED_WHILE_WRITING, *arguments],
        cwd=REPOSITORY,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # nohup ignores SIGHUP
    )
    assert ended.returncode == -number
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@pytest.mark.parametrize("handler", [signal.SIG_DFL, signal.SIG_IGN, print])
def test_a_programs_signal_handlers_stay(handler, tmp_path):
    before = signal.signal(signal.SIGTERM, handler)
    try:
        with atomic_write(tmp_path / "out"):
            assert handler in (signal.SIG_DFL, signal.getsignal(signal.SIGTERM))
        assert signal.getsignal(signal.SIGTERM) == handler
    finally:
        signal.signal(signal.SIGTERM, before)
