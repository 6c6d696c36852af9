import pytest

import gsplat_nano as gn
from gsplat_nano.io.sources import Address, Folder, resolve
from tests.io.scenes.samples import written, zip_bytes

NAMES = ["Sparse/0/Cameras.TXT", "Sparse/0/._Cameras.TXT", "Sparse/1/cameras.txt", "ab", "AB"]


@pytest.fixture(params=["data", "data.zip", "nested.zip::data"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in NAMES:
        written(tmp_path, name.encode(), f"data/{name}")
    written(tmp_path, zip_bytes({name: name for name in NAMES}), "data.zip")
    written(tmp_path, zip_bytes({f"data/{name}": name for name in NAMES}), "nested.zip")
    return Folder(Address.parse(f"{tmp_path}/{request.param}"))


def test_a_name_is_found_in_any_letter_case(folder):
    found = resolve(folder.find("./sparse/0/cameras.txt"))
    assert found.path.read_text() == NAMES[0]
    assert found.beside("../1/CAMERAS.txt").path.read_text() == NAMES[2]
    assert folder.find("sparse/2/cameras.txt") is folder.find("ab/c") is None
    assert folder.glob("sparse/*/*cameras.*") == [NAMES[0], NAMES[2]]
    assert folder.is_folder("Sparse/0") and not folder.is_folder("ab")


def test_the_exact_spelling_wins_and_no_other_is_guessed(folder):
    assert resolve(folder.find("AB")).path.read_text() == "AB"
    with pytest.raises(gn.SplatError, match="AB and ab"):
        folder.find("Ab")
