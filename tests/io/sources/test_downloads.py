"""Servers that misbehave, and the cache that stands in for them."""

import gzip
import os
import signal
import subprocess
import sys
import time

import pytest

import gsplat_nano as gn
from gsplat_nano.io.sources import cache, resolve
from tests.data import REPOSITORY
from tests.io.scenes.samples import ply_bytes, random_columns, random_scene, written, zip_bytes
from tests.io.sources.server import serving

PAGE = b"<!DOCTYPE html><title>Sign in</title>"


def answer(body=b"", *headers, status=200):
    return (
        "\r\n".join([f"HTTP/1.1 {status} X", "Connection: close", *headers, "", ""]).encode() + body
    )


def whole(body, *headers):
    return answer(body, f"Content-Length: {len(body)}", *headers)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves scene.splat, and models.zip. Each has a scene of 1,000 splats."""
    gn.save(random_scene(1000, 0, sh=None, colors=[[0.5] * 3] * 1000), tmp_path / "scene.splat")
    checkpoints = {
        f"train/point_cloud/iteration_{count}/point_cloud.ply": ply_bytes(random_columns(count))
        for count in (7, 1000)
    }
    written(tmp_path, zip_bytes(checkpoints), "models.zip")
    with serving(tmp_path, monkeypatch) as server:
        server.splat = (tmp_path / "scene.splat").read_bytes()
        yield server


def cached_bytes(server):
    return sum(path.stat().st_size for path in server.cache.rglob("*") if path.is_file())


@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("has_lengths", [True, False])
def test_a_cut_without_a_length_is_found_by_asking_again(server, has_ranges, has_lengths):
    server.has_ranges, server.has_lengths = has_ranges, has_lengths
    server.answers = [answer(server.splat[:16000])]
    with pytest.raises(gn.SplatError, match="cut off"):
        gn.load(f"{server.url}/scene.splat")
    assert cached_bytes(server) == 0


def test_a_cut_that_the_protocol_shows_is_an_error(server):
    half, packed = server.splat[:16000], gzip.compress(server.splat)
    for cut in (
        answer(b"%x\r\n%s\r\n" % (len(half), half), "Transfer-Encoding: chunked"),
        answer(packed[: len(packed) // 2], "Content-Encoding: gzip"),
        whole(packed[: len(packed) // 2], "Content-Encoding: gzip"),
        answer(half, "Content-Range: bytes 0-15999/32000"),
        answer(half, "Content-Length: 16000", status=206),
    ):
        server.answers = [cut]
        with pytest.raises(gn.SplatError, match=r"Try again|HTTP 206"):
            gn.load(f"{server.url}/scene.splat")
        assert cached_bytes(server) == 0
    server.answers = [answer(packed, "Content-Encoding: gzip")]
    assert len(gn.load(f"{server.url}/scene.splat")) == 1000


def test_a_whole_file_without_a_length_loads(server):
    server.has_lengths = False
    assert len(gn.load(f"{server.url}/scene.splat")) == 1000
    server.has_ranges = False
    with pytest.warns(gn.SplatWarning, match="would not show"):
        assert len(gn.load(f"{server.url}/scene.splat")) == 1000


@pytest.mark.parametrize("name", ["scene.splat", "models.zip::train", "models.zip"])
@pytest.mark.parametrize(
    "mishap",
    [
        whole(PAGE),
        whole(b'{"error": "sign in"}'),
        whole(b"Please sign in"),
        whole(b""),
        answer(status=503),
    ],
    ids=["page", "JSON", "text", "nothing", "503"],
)
def test_the_copy_outlasts_a_message_and_a_stopped_server(server, name, mishap):
    source = f"{server.url}/{name}"
    assert len(gn.load(source)) == 1000
    server.answers = [mishap] * 9
    with pytest.warns(gn.SplatWarning, match="cached copy"):
        assert len(gn.load(source)) == 1000
    server.stop()
    with pytest.warns(gn.SplatWarning, match="cached copy"):
        assert len(gn.load(source)) == 1000


def test_an_older_checkpoint_does_not_stand_in_for_the_last(server):
    source = f"{server.url}/models.zip::train"
    gn.load(f"{source}/point_cloud/iteration_7/point_cloud.ply")
    server.stop()
    with pytest.raises(gn.SplatError, match="connection failed"):
        gn.load(source)


@pytest.mark.parametrize("name", ["scene.splat", "models.zip::train"])
def test_a_sign_in_page_is_named_and_not_kept(server, name):
    server.answers = [whole(PAGE)]
    with pytest.raises(gn.SplatError, match="web page"):
        gn.load(f"{server.url}/{name}")
    assert cached_bytes(server) == 0


@pytest.mark.parametrize("name", ["scene.splat", "models.zip::train"])
@pytest.mark.parametrize("location", ["http://[SECRET", "http://127.0.0.1:SECRET/", "x://SECRET"])
def test_a_malformed_redirect_is_refused(server, name, location):
    server.answers = [answer(b"", f"Location: {location}", status=302)]
    with pytest.raises(gn.SplatError, match="redirects to, is malformed") as caught:
        gn.load(f"{server.url}/{name}")
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize("name", ["scene.splat", "models.zip::train"])
def test_one_file_under_many_queries_is_kept_once(server, name):
    gn.load(f"{server.url}/{name}?sig=0")
    once = cached_bytes(server)
    sources = [f"{server.url}/{name}?sig={number}" for number in range(4)]
    assert all(len(gn.load(source)) == 1000 for source in sources)
    assert cached_bytes(server) < 1.1 * once
    server.stop()
    with pytest.warns(gn.SplatWarning, match="cached copy"):
        assert all(len(gn.load(source)) == 1000 for source in sources)


@pytest.mark.filterwarnings("ignore:.*cached copy")
def test_a_query_that_selects_a_file_never_gets_another(server):
    def fetch(number, content=None, etag="same"):
        server.answers = [whole(content, f"ETag: {etag}")] if content else []
        return resolve(f"{server.url}/get?id={number}").path.read_bytes()

    assert [fetch(1, b"one"), fetch(2, b"two"), fetch(3, b"one")] == [b"one", b"two", b"one"]
    assert fetch(1, b"new", "other") == b"new"
    server.stop()
    assert [fetch(1), fetch(2)] == [b"new", b"two"]
    for number in (3, 4):
        with pytest.raises(gn.SplatError, match="connection failed"):
            fetch(number)


def test_the_cache_drops_what_was_used_longest_ago(server, monkeypatch):
    monkeypatch.setattr(cache, "MAX_TOTAL_BYTES", 250_000)
    other = written(server.cache, bytes(300_000), "gsplat-nano/toolchain/file")

    def fetch(name, size=100_000):
        if not (server.folder / name).exists():
            written(server.folder, os.urandom(size), name)
        time.sleep(0.02)  # a step of the file system's clock
        return resolve(f"{server.url}/{name}").path

    first, second, _, third = map(fetch, "abac")
    assert [path.exists() for path in (first, second, third)] == [True, False, True]
    assert fetch("huge", 400_000).exists() and not first.exists() and other.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_partial_download(server, name):
    script = """if True:
        import os, signal, sys
        from gsplat_nano.io.sources import Address, cache

        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup

        def chunks():
            yield bytes(100_000)
            os.kill(os.getpid(), int(sys.argv[2]))
            yield bytes(100_000)

        cache.cached_copy(Address.parse(sys.argv[1]), "1", None, chunks())
    """
    number = str(int(getattr(signal, name)))
    command = [sys.executable, "-c", script, f"{server.url}/scene.splat", number]
    assert subprocess.run(command, cwd=REPOSITORY, check=False).returncode != 0
    assert server.cache.is_dir() and cached_bytes(server) == 0
