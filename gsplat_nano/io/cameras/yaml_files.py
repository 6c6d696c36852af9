"""Reads the YAML of calibration tools, which is often not quite YAML."""

from __future__ import annotations

import re
from typing import Any

from ...errors import SplatError
from ..sources import Source
from .entries import refuse_other_files

MAX_YAML_BYTES = 1 << 20

_DIRECTIVE = re.compile(r"^%YAML.*", re.MULTILINE)  # OpenCV writes %YAML:1.0, which is not valid
_KEY_WITHOUT_SPACE = re.compile(r"^( *[\w.]+:)(?=\S)", re.MULTILINE)  # OpenCV accepts key:value


def read_yaml(source: Source) -> dict[str, Any]:
    """The first document that has keys. A dump of a ROS topic has a document for each message.

    Every value is text, a list or a dict: tags such as !!opencv-matrix are ignored, so no code
    runs. An alias is a shared object, and can stand for a huge tree. So never print a value or walk
    through all of it.
    """
    import yaml

    refuse_other_files(source, "a YAML calibration")
    with source.path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_YAML_BYTES)
    if "\0" in text:
        raise SplatError(f"{source.name} is binary or UTF-16. Save it as UTF-8 text.")
    if len(text) == MAX_YAML_BYTES:
        text = text.rpartition("\n---")[0]  # only whole documents
        if not _DIRECTIVE.sub("", text).strip():
            limit = MAX_YAML_BYTES >> 20
            raise SplatError(f"{source.name} is over the limit of {limit} MiB for a calibration.")
    text = _DIRECTIVE.sub("", text).expandtabs(4).replace("\N{NO-BREAK SPACE}", " ")
    try:
        documents = yaml.load_all(_KEY_WITHOUT_SPACE.sub(r"\1 ", text), yaml.BaseLoader)
        return next((document for document in documents if isinstance(document, dict)), {})
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SplatError(
            f"{source.name}{line} is not valid YAML: {error.problem!s:.200}."
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        raise SplatError(f"{source.name} is not valid YAML.") from None


class Fields:
    """A YAML mapping. Keys match in any letter case, with or without `_`, `-` and `.`."""

    def __init__(self, mapping: dict[str, Any]) -> None:
        self.mapping = mapping
        self._spellings = {plain_name(key): key for key in mapping}

    def find(self, *names: str) -> str | None:
        """The file's own spelling of the first of these keys that it has."""
        return next(filter(None, (self._spellings.get(plain_name(name)) for name in names)), None)

    def need(self, *names: str) -> str:
        if key := self.find(*names):
            return key
        raise SplatError(f"the key {names[0]!r} is missing.")

    def text(self, key: str) -> str:
        if not isinstance(value := self.mapping[key], str):
            raise SplatError(f"{key} must be a single value.")
        return value

    def number(self, key: str) -> float:
        return self.numbers(key, 1)[0]

    def numbers(self, key: str, *counts: int) -> list[float]:
        """Row by row, from a list, a list of rows, or a matrix with `rows`, `cols` and `data`."""
        value = self.mapping[key]
        rows = _as_list(value.get("data", value) if isinstance(value, dict) else value)
        if (count := sum(len(_as_list(row)) for row in rows)) not in counts:
            wanted = " or ".join(str(count) for count in counts if count)
            raise SplatError(
                f"{key} must hold {wanted} number{'s' * (wanted != '1')}, not {count}."
            )
        return [_number(key, item) for row in rows for item in _as_list(row)]


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _number(key: str, item: object) -> float:
    if not isinstance(item, str):
        raise SplatError(f"{key} must hold only numbers.")
    try:
        if abs(number := float(item)) < float("inf"):
            return number
    except ValueError:
        pass
    raise SplatError(f"{key} holds {item[:40]!r}, which is not a finite number.")
