import pytest

from tests.training.poses.captures import FakeColmap, write_photographs


@pytest.fixture
def colmap(monkeypatch):
    return FakeColmap(monkeypatch)


@pytest.fixture
def photos(tmp_path):
    return write_photographs(tmp_path / "photos")
