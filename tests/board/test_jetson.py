from gsplat_nano.board.jetson import GpuClock, Jetson, find_jetson


def test_another_machine_is_no_jetson(board):
    assert find_jetson() is None


def test_a_nano(nano):
    nano.set_power_mode("5W")
    nano.set_clock(76.8, 76.8, 614.4)
    model, clock = "NVIDIA Jetson Nano Developer Kit", GpuClock(76.8, 76.8, 614.4)
    assert find_jetson() == Jetson(model, True, "32.7.6", "4.6", "5W", clock)
    assert not clock.locked


def test_an_orin_nano_is_not_a_nano(board):
    board.write("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n")
    board.write("proc/device-tree/model", "NVIDIA Jetson Orin Nano Developer Kit\0")
    board.set_clock(115, 115, 729, gpu="15340000.vic")
    board.set_clock(1020, 1020, 1020, gpu="17000000.gpu")
    found = find_jetson()
    assert (found.is_nano, found.jetpack, found.gpu_clock.highest) == (False, "6", 1020)


def test_a_container_hides_all_but_the_release(board):
    board.write("etc/nv_tegra_release", "# R35 (release), REVISION: 6.0, GCID: 1, BOARD: t186ref\n")
    board.has_program("nvpmodel", "echo 'NVPM ERROR: Failed to open the conf file' >&2; exit 1")
    assert find_jetson() == Jetson("Jetson", False, "35.6.0", "5", None, None)


def test_a_thor(board):
    board.write("etc/nv_tegra_release", "# R39 (release), REVISION: 2.1, GCID: 1, BOARD: generic\n")
    board.set_power_mode("120W")
    board.set_clock(315, 315, 1692, gpu="gpu-nvd-0")  # the video decoder
    board.set_clock(315, 315, 1386, gpu="gpu-gpc-0")
    clock = GpuClock(315, 315, 1386)
    assert find_jetson() == Jetson("Jetson", False, "39.2.1", "7.2", "120W", clock)
