"""What the Nano's GPU can launch."""

from math import ceil

MAX_BLOCKS = 2**31 - 1
MAX_BLOCK_THREADS = 1024
MAX_BLOCK_REGISTERS = 32 * 1024  # half of what desktop GPUs allow
MAX_SHARED_BYTES = 48 * 1024


def block_registers(kernel, threads):
    """Registers are granted eight at a time, to warps counted four at a time."""
    return 8 * ceil(kernel.registers / 8) * 128 * ceil(threads / 128)


def assert_can_launch(kernel, threads, blocks=1):
    assert 1 <= blocks <= MAX_BLOCKS
    assert 1 <= threads <= MAX_BLOCK_THREADS
    assert block_registers(kernel, threads) <= MAX_BLOCK_REGISTERS, kernel
    assert kernel.shared_bytes <= MAX_SHARED_BYTES, kernel
