"""What a test needs from outside Python."""

import os

import pytest


def need(is_there, what):
    """Skips the test without it, except in CI, where nothing may be left untested."""
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
