"""The Nano's CUDA compiler, run on x86-64. `.ci/install-toolchain` installs it."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Dict, NamedTuple, Sequence

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gsplat-nano"
TOOLCHAIN = CACHE / "toolchain"
LIBRARIES = TOOLCHAIN / "cuda" / "lib"
PROGRAMS = TOOLCHAIN / "sass" / "bin"
PYTHON = TOOLCHAIN / "python" / "bin" / "python"  # 3.8, with CuPy 12.3

# The x86 build of NVRTC 10.2 lacks compute_53, so it compiles for compute_52 in disguise.
AS_SM_53 = "#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ 530\n#line 1\n"


class CompileError(Exception):
    """Holds the compiler's log."""


class Kernel(NamedTuple):
    registers: int  # of one thread
    spill_bytes: int  # stores and loads
    stack_bytes: int  # spills, and local arrays that could not live in registers
    shared_bytes: int


class Assembly(NamedTuple):
    kernels: Dict[str, Kernel]
    cubin: bytes


def _run(*command, **keywords):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **keywords)
    if done.returncode:
        raise CompileError(done.stderr)
    return done


def _nvrtc(library, source, options):
    command = sys.executable, "-I", Path(__file__).with_name("nvrtc.py"), library
    environment = {**os.environ, "LD_LIBRARY_PATH": str(library.parent)}
    return _run(*command, *options, "-ftz=true", input=source, env=environment).stdout


def board_ptx(source: str, options: Sequence[str]) -> str:
    """The PTX that CuPy 12.3 would get from this source on the board."""
    ptx = _nvrtc(LIBRARIES / "libnvrtc.so.10.2", AS_SM_53 + source, [*options, "-arch=compute_52"])
    return ptx.replace(".target sm_52", ".target sm_53")


def current_ptx(source: str, options: Sequence[str], gpu: str) -> str:
    """From CUDA 13, which also assembles it for a `gpu` such as sm_90."""
    library = TOOLCHAIN / "current" / "nvidia" / "cu13" / "lib" / "libnvrtc.so.13"
    return _nvrtc(library, source, [*options, f"-arch={gpu}"])


def _parse_kernel(report):
    units = ("registers", "bytes spill", "bytes stack frame", "bytes smem")
    return Kernel(*(sum(map(int, re.findall(rf"(\d+) {unit}", report))) for unit in units))


def assemble(ptx: str) -> Assembly:
    """Machine code for sm_53, and what each kernel in it needs."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.ptx").write_text(ptx)
        done = _run(PROGRAMS / "ptxas", "-v", "-arch=sm_53", "main.ptx", "-o", "cubin", cwd=folder)
        cubin = Path(folder, "cubin").read_bytes()
    _, *parts = re.split(r"Compiling entry function '(\w+)'", done.stderr)
    return Assembly(dict(zip(parts[::2], map(_parse_kernel, parts[1::2]))), cubin)


def disassemble(cubin: bytes) -> str:
    """The SASS of every kernel."""
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(cubin)
        return _run(PROGRAMS / "nvdisasm", "--print-code", file.name).stdout
