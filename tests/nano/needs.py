"""What a test needs from outside Python."""

import pytest


def need(is_there, what):
    """Skips the test without it, which in CI is a failure."""
    if not is_there:
        pytest.skip(f"needs {what}")
