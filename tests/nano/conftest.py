import pytest

from tests.nano.needs import need
from tests.nano.toolchain import TOOLCHAIN


@pytest.fixture(scope="session", autouse=True)
def toolchain():
    need((TOOLCHAIN / "stamp").exists(), "the board's toolchain: run .ci/install-toolchain")
