"""The typed names, the lazy names and the documented names are the same."""

import ast
import inspect
import re
import subprocess
import sys
from importlib import import_module

import gsplat_nano as gn
from tests.data import REPOSITORY

PACKAGE = REPOSITORY / "gsplat_nano"
INTERNAL_MEMBERS = {"projection"}  # for the back ends


def test_type_checkers_see_the_names_that_programs_get():
    tree = ast.parse((PACKAGE / "__init__.py").read_bytes())
    (branch,) = (node for node in tree.body if isinstance(node, ast.If))
    typed = {
        alias.asname: getattr(import_module(f"gsplat_nano.{node.module}"), alias.name)
        for node in branch.body
        for alias in node.names
    }
    assert typed == {name: getattr(gn, name) for name in gn.__all__}


def test_the_docs_list_every_name_and_use_no_other():
    index = (REPOSITORY / "docs/api.md").read_text(encoding="utf-8").split("\n## ")[0]
    assert set(gn.__all__) <= set(re.findall(r"`(\w+)`", index))
    for page in (REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")):
        used = re.findall(r"\bgn\.([a-zA-Z]\w*)", page.read_text(encoding="utf-8"))
        assert set(used) <= set(gn.__all__), page.name


def result_annotations(public):
    """Of a function, or of a class's public fields, properties and methods."""
    if not inspect.isclass(public):
        yield getattr(public, "__annotations__", {}).get("return", "")
        return
    fields = getattr(public, "__annotations__", {})
    yield from (hint for name, hint in fields.items() if not name.startswith("_"))
    for name, member in vars(public).items():
        if not name.startswith("_") and name not in INTERNAL_MEMBERS:
            for attribute in ("fget", "func", "__func__"):
                member = getattr(member, attribute, member)
            if inspect.isfunction(member):
                yield from result_annotations(member)


def test_every_type_that_a_program_is_given_has_a_public_name():
    sources = (path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    classes = {name for text in sources for name in re.findall(r"^class (\w+)", text, re.M)}
    hints = (hint for name in gn.__all__ for hint in result_annotations(getattr(gn, name)))
    given = classes & {word for hint in hints for word in re.findall(r"\w+", str(hint))}
    assert {"FrameStats", "ProbedSplat", "Provenance"} <= given <= set(gn.__all__)


def test_import_and_help_load_nothing_heavy():
    script = (
        "import sys, gsplat_nano.cli as cli; cli.main(['--help'], standalone_mode=False);"
        "assert not {'numpy', 'PIL', 'requests', 'scipy', 'tqdm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY, check=True, capture_output=True)
