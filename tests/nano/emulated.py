"""A pytest plugin for .ci/on-arm: leaves out the tests that need a second ARM program."""

import subprocess
import sys

import pytest


def _needs_kernels(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return "cuda" in item.fixturenames or parameters.get("backend") == "cuda"


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if _needs_kernels(item)])
    items[:] = [item for item in items if not _needs_kernels(item)]


@pytest.fixture(autouse=True)
def _no_second_python(monkeypatch):
    class Popen(subprocess.Popen):
        def __init__(self, command, *arguments, **keywords):
            if command[0] == sys.executable:
                pytest.skip("the emulator cannot start another Python")
            super().__init__(command, *arguments, **keywords)

    monkeypatch.setattr(subprocess, "Popen", Popen)
