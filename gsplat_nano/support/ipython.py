"""Tells a notebook from a program, without importing IPython."""

import sys


def is_ipython_running() -> bool:
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython is not None and get_ipython() is not None
