"""What pyproject.toml declares."""

import sys

from packaging.requirements import Requirement

from tests.data import REPOSITORY

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def requirements(*extras):
    """Of the package with these extras, on any machine."""
    optional = (line for extra in extras for line in PROJECT["optional-dependencies"][extra])
    return [*map(Requirement, [*PROJECT["dependencies"], *optional])]
