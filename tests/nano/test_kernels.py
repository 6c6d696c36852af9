"""Every kernel builds with the board's compiler, and fits its GPU."""

import pytest

from gsplat_nano.backends.cuda.compile import OPTIONS, all_variants, source
from gsplat_nano.board.kernels import kernel_names
from tests.nano import sm_53
from tests.nano.toolchain import CompileError, assemble, board_ptx, current_ptx

# 80 values that are all live across a loop
HUNGRY_KERNEL = """
extern "C" __global__ void BOUNDS hungry(float* x, int rounds) {
    float v[80];
    #pragma unroll
    for (int i = 0; i < 80; i++) v[i] = x[i];
    while (rounds--) {
        #pragma unroll
        for (int i = 0; i < 80; i++) v[i] *= v[(i + 7) % 80];
    }
    #pragma unroll
    for (int i = 0; i < 80; i++) x[i] = v[i];
}
"""


def build(text, options=OPTIONS):
    return assemble(board_ptx(text, options)).kernels


# Other lenses and slabs add no code for SH or motion, so the least and most demanding kinds do.
VARIANTS = [
    v
    for v in all_variants()
    if (v.lens == "pinhole" and not v.in_slabs) or v.kind in (None, (0, False), (3, True))
]


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_kernels_launch_on_sm_53_without_spills(variant):
    kernels = build(source(variant))
    assert kernels
    assert set(kernels) == set(kernel_names(variant))
    for name, kernel in kernels.items():
        assert kernel.spill_bytes == kernel.stack_bytes == 0, name
        sm_53.assert_can_launch(kernel, variant.block_size)


@pytest.mark.parametrize("gpu", ["sm_75", "sm_90", "sm_120"])
def test_each_module_builds_for_later_gpus(gpu):
    """Their assemblers have refused code that the board's accepts."""
    for variant in {
        (each.module, each.warps, each.lens): each for each in reversed(all_variants((7, 5)))
    }.values():
        assert ".entry" in current_ptx(source(variant), OPTIONS, gpu)


def test_a_spill_is_noticed():
    assert build(HUNGRY_KERNEL, ["-DBOUNDS=__launch_bounds__(1024)"])["hungry"].spill_bytes


def test_a_block_with_too_many_registers_is_noticed():
    kernel = build(HUNGRY_KERNEL, ["-DBOUNDS="])["hungry"]
    sm_53.assert_can_launch(kernel, threads=256)
    with pytest.raises(AssertionError):
        sm_53.assert_can_launch(kernel, threads=512)


@pytest.mark.parametrize(
    "statement", ["*x = __match_any_sync(~0u, *x);", 'asm("ex2.approx.f16x2 %0, %0;" : "+r"(*x));']
)
def test_an_instruction_of_a_later_gpu_is_refused(statement):
    with pytest.raises(CompileError, match=r"__match_any_sync|ex2|f16x2"):
        build(f'extern "C" __global__ void later(int* x) {{ {statement} }}')
