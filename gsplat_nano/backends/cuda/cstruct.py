"""Declares a C struct once, for the kernels' source and for the host to fill by name."""

from __future__ import annotations

import ctypes
import re
from functools import cached_property, reduce
from typing import Any

import numpy as np

from ...support.arrays import Array

_TYPES: dict[str, Any] = {
    "unsigned short": ctypes.c_uint16,
    "uint": ctypes.c_uint32,
    "uint64": ctypes.c_uint64,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "float2": ctypes.c_float * 2,
    "float3": ctypes.c_float * 3,
    "Half2": ctypes.c_uint16 * 2,
}
_ALIGNMENTS = {"float2": 8, "Half2": 4}  # where CUDA's is more than that of the ctypes type


class Struct:
    """From declarations such as "float fx, fy", "const Job* jobs" or "double matrix[12]".

    A field may be an earlier Struct. Every compiler checks the size, and those that have
    offsetof, such as the tests' CPU build, also check each field's place.
    """

    def __init__(self, name: str, *declarations: str, align: int = 16) -> None:
        self.name, self._align = name, align
        self._declarations: dict[str, str] = {}
        fields: list[tuple[str, Any]] = []
        for declaration in declarations:
            first, *others = declaration.split(", ")
            kind, first = first.rsplit(" ", 1)
            for declarator in (first, *others):
                field, *lengths = re.findall(r"\w+", declarator)
                element = ctypes.c_uint64 if "*" in kind else _TYPES[kind]
                _pad(fields, _ALIGNMENTS.get(kind, 1))
                fields.append((field, reduce(lambda t, n: t * int(n), lengths[::-1], element)))
                self._declarations[field] = f"{kind} {declarator}"
        _pad(fields, align)
        self.type = _TYPES[name] = _structure(name, fields)
        self.size, _ALIGNMENTS[name] = ctypes.sizeof(self.type), align

    @property
    def fields(self) -> list[str]:
        return list(self._declarations)

    @cached_property
    def dtype(self) -> np.dtype:
        """For arrays of them."""
        return np.dtype(self.type)

    def __call__(self, **values: Any) -> Any:
        """Fields that are not given are zero. A wrong name raises AttributeError."""
        return self.type(**values)

    def offset(self, field: str) -> int:
        return getattr(self.type, field).offset

    def argument(self, **values: Any) -> Array:
        """For a kernel that takes the struct by value."""
        return np.frombuffer(self(**values), np.dtype([("bytes", np.uint8, self.size)]))

    def source(self) -> str:
        fields = "".join(f"  {declaration};\n" for declaration in self._declarations.values())
        offsets = (f"offsetof({self.name}, {name}) == {self.offset(name)}" for name in self.fields)
        return (
            f"struct alignas({self._align}) {self.name} {{\n{fields}}};\n"
            f'static_assert(sizeof({self.name}) == {self.size}, "as the host lays it out");\n'
            f'#ifdef offsetof\nstatic_assert({" && ".join(offsets)}, "likewise");\n#endif'
        )


def _pad(fields: list[tuple[str, Any]], align: int) -> None:
    if fields and align > 1:
        name, last = fields[-1]
        end = getattr(_structure("Unfinished", fields), name).offset + ctypes.sizeof(last)
        if -end % align:
            fields.append((f"padding_{len(fields)}", ctypes.c_char * (-end % align)))


def _structure(name: str, fields: list[tuple[str, Any]]) -> Any:
    return type(name, (ctypes.Structure,), {"_fields_": fields, "__slots__": ()})
