"""NVRTC as a command: its library and options as arguments, CUDA in, and PTX out.

It is a process of its own because NVRTC finds its other half only through LD_LIBRARY_PATH.
"""

import ctypes
import sys

nvrtc = ctypes.CDLL(sys.argv[1])
program = ctypes.c_void_p()


def result(kind):
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{kind}")(program, text)
    return text.value.decode()


options = [option.encode() for option in sys.argv[2:]]
nvrtc.nvrtcCreateProgram(ctypes.byref(program), sys.stdin.buffer.read(), b"main.cu", 0, None, None)
if nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)):
    sys.exit(result("ProgramLog"))
sys.stdout.write(result("PTX"))
