import os
import random
import traceback
import zipfile
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gsplat_nano as gn
from gsplat_nano.io.sources import archive_members, cache, connection, resolve
from tests.io.fuzz import damage_bytes
from tests.io.sources.server import serving

MEMBER = "train/point_cloud/iteration_7000/point_cloud.ply"
CONTENT = os.urandom(300_000)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves scene.ply, and models.zip, in which one member lies between two larger ones."""
    (tmp_path / "scene.ply").write_bytes(CONTENT)
    filler = bytes(2_000_000)
    write_zip(tmp_path / "models.zip", {"a.bin": filler, MEMBER: CONTENT, "z.bin": filler})
    with serving(tmp_path, monkeypatch) as server:
        yield server


def write_zip(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def cached_files(server):
    return [path for path in server.cache.rglob("*") if path.is_file()]


def private_sources(server):
    return [
        f"{server.private_url}/scene.ply?token=SECRET",
        f"{server.private_url}/models.zip?token=SECRET::{MEMBER}",
        f"{server.private_url}/models.zip::{MEMBER}?token=SECRET",
    ]


def refusal(source, kind=gn.SplatError):
    """The message, once the whole traceback is known to keep the secret."""
    with pytest.raises(kind) as caught:
        resolve(source)
    assert "SECRET" not in "".join(traceback.format_exception(kind, caught.value, None))
    return str(caught.value)


def test_a_local_path_is_itself(tmp_path):
    odd = tmp_path / "a::b?c.ply"
    odd.touch()
    assert resolve(odd).path == resolve(str(odd)).path == odd
    assert resolve(tmp_path).path == tmp_path
    assert "missing.ply" in refusal(tmp_path / "missing.ply", FileNotFoundError)


def test_only_the_member_is_fetched_and_only_once(server):
    source = f"{server.url}/models.zip::{MEMBER}"
    assert resolve(source).path.read_bytes() == CONTENT
    assert server.bytes_sent < len(CONTENT) + 70_000
    server.bytes_sent = 0
    assert resolve(source).path.read_bytes() == CONTENT
    assert server.bytes_sent < 70_000


def test_a_member_beyond_four_gigabytes(server):
    with (server.folder / "huge.zip").open("wb") as file:
        file.seek(14 << 30)  # a hole, which takes no room on disk
        write_zip(file, {MEMBER: CONTENT}, zipfile.ZIP_DEFLATED)
    assert resolve(f"{server.url}/huge.zip::{MEMBER}").path.read_bytes() == CONTENT
    assert server.bytes_sent < len(CONTENT) + 70_000


def test_listing_fetches_only_the_index(server):
    expected = {"a.bin": 2_000_000, MEMBER: len(CONTENT), "z.bin": 2_000_000}
    assert archive_members(f"{server.url}/models.zip") == expected
    assert archive_members(server.folder / "models.zip") == expected
    assert server.bytes_sent < 70_000


def test_a_whole_archive_is_never_downloaded(server):
    assert "name of one member" in refusal(f"{server.url}/models.zip")
    assert server.requests == []


def test_a_huge_archive_on_a_server_without_ranges_is_refused(server):
    with (server.folder / "huge.zip").open("wb") as file:
        file.truncate(14 << 30)
    server.has_ranges = False
    assert "range requests" in refusal(f"{server.private_url}/huge.zip::{MEMBER}")
    assert server.bytes_sent < 50 << 20  # what sockets buffer


def test_credentials_reach_the_server_and_nothing_else(server):
    for source in private_sources(server):
        found = resolve(source)
        assert found.path.read_bytes() == CONTENT
        assert found.name in (f"{server.url}/scene.ply", f"{server.url}/models.zip::{MEMBER}")
        assert "SECRET" not in repr(found)
    assert all(path.endswith("?token=SECRET") and login for path, login in server.requests)


@pytest.mark.parametrize(("status", "kind"), [(404, FileNotFoundError), (403, gn.SplatError)])
def test_a_refusal_gives_its_status(server, status, kind):
    server.status = status
    for source in private_sources(server):
        assert f"HTTP {status}" in refusal(source, kind)


def test_a_silent_server_times_out(server, monkeypatch):
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 0.05)
    server.stalls = True
    for source in private_sources(server):
        assert "no answer" in refusal(source)


@pytest.mark.parametrize("cut", [100, 100_000])
def test_a_cut_transfer_leaves_nothing_in_the_cache(server, cut):
    for source in private_sources(server):
        server.cuts_after = cut
        assert "again" in refusal(source)
    assert cached_files(server) == []
    server.cuts_after = float("inf")
    assert all(resolve(source).path.read_bytes() == CONTENT for source in private_sources(server))


def test_a_corrupt_member_leaves_nothing_in_the_cache(server):
    archive = server.folder / "models.zip"
    archive.write_bytes(archive.read_bytes().replace(CONTENT[:16], bytes(16)))
    assert "damaged" in refusal(f"{server.url}/models.zip::{MEMBER}")
    assert cached_files(server) == []


@pytest.mark.parametrize("has_etags", [True, False])
def test_a_changed_file_replaces_its_copy(server, has_etags):
    server.has_etags = has_etags
    sources = [f"{server.url}/scene.ply", f"{server.url}/models.zip::{MEMBER}"]
    assert all(resolve(source).path.read_bytes() == CONTENT for source in sources)
    (server.folder / "scene.ply").write_bytes(CONTENT[::-1])
    write_zip(server.folder / "models.zip", {MEMBER: CONTENT[::-1]})
    assert all(resolve(source).path.read_bytes() == CONTENT[::-1] for source in sources)
    assert len(cached_files(server)) == 2


def test_the_copy_stands_in_for_an_unreachable_server(server, monkeypatch):
    source = f"{server.url}/models.zip::{MEMBER}"
    resolve(source)
    monkeypatch.setattr(connection, "TIMEOUT_SECONDS", 0.05)
    server.stalls = True
    with pytest.warns(gn.SplatWarning, match="cached copy"):
        assert resolve(source).path.read_bytes() == CONTENT


def test_simultaneous_downloads_agree(server):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(resolve, [f"{server.url}/models.zip::{MEMBER}"] * 4))
    assert all(source.path.read_bytes() == CONTENT for source in found)


def test_a_file_larger_than_the_disk_is_refused(server, monkeypatch):
    monkeypatch.setattr(cache.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    assert "does not fit" in refusal(f"{server.url}/scene.ply")


def test_wrong_member_names_get_a_hint(server):
    archive = server.folder / "models.zip"
    assert MEMBER in refusal(f"{archive}::{MEMBER.replace('7000', '7')}", FileNotFoundError)
    assert MEMBER in refusal(f"{archive}::train/")
    assert "not a zip" in refusal(f"{server.folder}/scene.ply::a")
    assert "not a zip" in refusal(f"{server.url}/scene.ply::a")


def test_member_names_stay_inside_the_cache(server):
    archive = write_zip(server.folder / "odd.zip", {"../../up.ply": b"1", "win\\b c.ply": b"2"})
    for name, content in (("../../up.ply", b"1"), ("win/b c.ply", b"2")):
        path = resolve(f"{archive}::{name}").path
        assert server.cache in path.resolve().parents
        assert (path.suffix, path.read_bytes()) == (".ply", content)


def test_a_compression_bomb_is_refused(server):
    archive = write_zip(server.folder / "bomb.zip", {"a": bytes(70 << 20)}, zipfile.ZIP_DEFLATED)
    assert "bomb" in refusal(f"{archive}::a")


def test_neighbours(server):
    assert resolve(f"{server.url}/models.zip::a.bin").beside(MEMBER).path.read_bytes() == CONTENT
    (server.folder / "a b.txt").write_text("here")
    for source in (f"{server.url}/scene.ply", server.folder / "scene.ply"):
        assert resolve(source).beside("a b.txt").path.read_text() == "here"


@pytest.mark.parametrize(
    "source",
    [
        None,
        b"a.ply",
        "",
        "a\0",
        "s3://me:SECRET@b/a",
        "http://me:SECRET/x@/a",
        Path("http://?SECRET"),
    ],
)
def test_what_is_no_source_is_refused(source):
    assert refusal(source)


@pytest.mark.filterwarnings("ignore:.*cached copy")
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_damaged_archive_gives_the_member_or_a_refusal(server, is_remote):
    path = server.folder / "small.zip"
    whole = write_zip(path, {"a": b"first" * 9, "b": b"second"}, zipfile.ZIP_DEFLATED).read_bytes()
    source = f"{server.url}/small.zip::a" if is_remote else f"{path}::a"
    refused = 0
    for seed in range(300):
        path.write_bytes(damage_bytes(random.Random(seed), whole))
        try:
            assert resolve(source).path.read_bytes() == b"first" * 9
        except (gn.SplatError, FileNotFoundError):
            refused += 1
    assert 30 < refused < 300
