"""Whatever is imported is declared, even if another package happens to bring it along."""

import ast
import sys
import sysconfig
from importlib.machinery import PathFinder

import pytest

from tests.data import REPOSITORY
from tests.requirements import requirements

OWN = {"bench", "gsplat_nano", "jetson", "tests"}
PACKAGE_OF_MODULE = {
    "PIL": "pillow",
    "cupy": "cupy-cuda12x",
    "cv2": "opencv-python-headless",
    "skimage": "scikit-image",
    "tomllib": "tomli",  # which is its name before Python 3.11
    "yaml": "pyyaml",
}


def is_standard(module):
    folders = [sysconfig.get_path("stdlib"), sysconfig.get_config_var("DESTSHARED") or ""]
    known = getattr(sys, "stdlib_module_names", sys.builtin_module_names)  # from Python 3.10 on
    return module in known or PathFinder.find_spec(module, folders)


def imported_packages(path):
    """Also those imported inside functions."""
    modules = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            modules |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.split(".")[0])
    others = (module for module in modules - OWN if not is_standard(module))
    return {PACKAGE_OF_MODULE.get(module, module.replace("_", "-")) for module in others}


def extras_for(path):
    """The extras that a file may count on."""
    name = path.relative_to(REPOSITORY).as_posix()
    starts = {
        "gsplat_nano/backends/cuda/startup.py": ["cuda12"],
        "gsplat_nano/io/video/": ["video"],
        "gsplat_nano/training/poses/worker/": ["poses"],
        "gsplat_nano/viewer/": ["view"],
        "tests/": ["cuda12", "test"],
    }
    return next((extras for start, extras in starts.items() if name.startswith(start)), [])


@pytest.mark.parametrize("folder", ["gsplat_nano", "jetson", "tests"])
def test_every_imported_package_is_declared(folder):
    undeclared = {
        (path.name, package)
        for path in (REPOSITORY / folder).rglob("*.py")
        for package in imported_packages(path)
        - {requirement.name for requirement in requirements(*extras_for(path))}
    }
    assert not undeclared


def test_an_import_inside_a_function_is_seen(tmp_path):
    path = tmp_path / "lazy.py"
    path.write_text("import math, os.path\nfrom . import x\ndef f():\n    from idna.core import y")
    assert imported_packages(path) == {"idna"}


def test_every_dependency_has_a_floor():
    """CI installs the floors, so each is known to work."""
    for requirement in requirements("view", "video", "locate"):
        assert ">=" in str(requirement.specifier), requirement
