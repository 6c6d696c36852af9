#!/usr/bin/env bash
# Installs gsplat-nano into .venv, with the viewer, video, OpenCV and the CuPy for this machine, and
# draws demo.png.
#
#   PYTHON=python3.12 ./install.sh    chooses the Python
#   VENV=~/splats ./install.sh        chooses the folder
#
# jetson/install.sh and tests/run use the functions here.
set -euo pipefail

repository=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
venv=${VENV:-$repository/.venv}
tegra_release=/etc/nv_tegra_release

say() { printf '%s\n' "$*" >&2; }
fail() { say "Error: $*" && exit 1; }

# Usage: python_is_before MINOR. It asks the environment's Python, once there is one.
python_is_before() {
    [[ -x $venv/bin/python ]] && ! "$venv/bin/python" -c "import sys; sys.exit(sys.version_info < (3, $1))"
}

# JetPack fixes the version of CUDA. The file begins "# R32 (release), REVISION: 7.6".
jetson_extra() {
    [[ $(<"$tegra_release") =~ R([0-9]+).*REVISION:\ ([0-9]+) ]] ||
        fail "$tegra_release names no release."
    local release=${BASH_REMATCH[1]} revision=${BASH_REMATCH[2]}
    if ((release < 32 || (release == 32 && revision < 4))); then
        fail "L4T $release.$revision is older than CUDA 10.2. Flash JetPack 4.6."
    fi
    case $release in
    32)
        [[ ! -x $venv/bin/python ]] || python_is_before 13 ||
            fail "JetPack 4's CuPy needs Python 3.8 to 3.12. Delete $venv, and name one in PYTHON."
        echo nano
        ;;
    34 | 35) echo cuda11 ;;
    36) echo cuda12 ;;
    *)
        ! python_is_before 9 ||
            fail "JetPack 7's CuPy needs Python 3.9 or later. Delete $venv, and name one in PYTHON."
        echo cuda13
        ;;
    esac
}

# Elsewhere, the newest CUDA that driver, card and Python support. A driver also runs older ones.
# CUDA 13 dropped the cards before 7.5, and current CuPy dropped the Pythons before 3.10.
desktop_extra() {
    local cuda=0 capability
    [[ $(nvidia-smi 2>/dev/null) =~ CUDA[A-Z\ ]*Version:\ *([0-9]+) ]] && cuda=${BASH_REMATCH[1]}
    if ((cuda >= 13)); then
        capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader --id=0) || true
        if [[ $capability =~ ^[0-9]+\.[0-9]$ ]] && ((${capability/./} >= 75)) && ! python_is_before 10; then
            echo cuda13
        else
            echo cuda12
        fi
    elif ((cuda >= 11)); then
        echo "cuda$cuda"
    else
        say "Found no NVIDIA driver for CUDA 11 or later, so numpy will draw."
    fi
}

gpu_extra() {
    if [[ -f $tegra_release ]]; then jetson_extra; else desktop_extra; fi
}

can_make_venv() {
    "$1" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 8))' 2>/dev/null
}

# Ubuntu leaves venv out of its Python, and JetPack 4's Python is 3.6.
install_python_from_apt() {
    local packages=(python3-venv) sudo=()
    if command -v python3 >/dev/null && ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 8))'; then
        packages+=(python3.8 python3.8-venv)
    fi
    command -v apt-get >/dev/null || fail "Install Python 3.8 or later, and run this again."
    ((EUID == 0)) || sudo=(sudo)
    say "Installing ${packages[*]} with apt."
    if ! { "${sudo[@]}" apt-get update && "${sudo[@]}" apt-get install --yes "${packages[@]}"; }; then
        fail "Run 'sudo apt-get install ${packages[*]}', or install uv, which needs no sudo." \
            "Then run this again."
    fi
}

make_venv() {
    local python uv
    for python in ${PYTHON:+"$PYTHON"} python3 python3.8; do
        if can_make_venv "$python"; then
            "$python" -m venv "$venv"
            return
        fi
        [[ -z ${PYTHON:-} ]] || fail "PYTHON=$PYTHON is not Python 3.8 or later, with venv."
    done
    # Over SSH, PATH lacks the folder that uv installs itself into.
    if uv=$(PATH=$PATH:$HOME/.local/bin command -v uv); then
        "$uv" venv --seed --allow-existing --python 3.11 "$venv"
    elif [[ ${1:-} != after-apt ]]; then
        install_python_from_apt
        make_venv after-apt
    else
        fail "apt brought no Python 3.8 or later. Install one, and name it in PYTHON."
    fi
}

# Wheels only: a Nano takes hours to compile numpy or CuPy.
pip_install() {
    "$venv/bin/python" -m pip install --only-binary=:all: "$@"
}

# Usage: install_package CHECKOUT_OR_WHEEL [EXTRAS]
install_package() {
    local source=$1 extras
    [[ ! -f $tegra_release ]] || jetson_extra >/dev/null # refuses an unfit board before apt is run
    "$venv/bin/python" -m pip --version &>/dev/null || make_venv
    extras=$(gpu_extra)
    extras+=${2:+${extras:+,}$2}
    say "Installing gsplat-nano${extras:+[$extras]} into $venv"
    pip_install 'pip>=23' # Ubuntu 18.04's pip 9 knows no ARM wheels
    if [[ -d $source ]]; then
        pip_install --editable "$source${extras:+[$extras]}"
    else
        pip_install --force-reinstall --no-deps "$source" # a new wheel may keep the old version
        pip_install "$source${extras:+[$extras]}"
    fi
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
    install_package "$repository" view,video,locate
    pip_install --editable "${repository}[poses]" || say "pycolmap has no package for this machine: see docs/poses.md."
    "$venv/bin/gsplat-nano" demo -o demo.png
    say "To use the gsplat-nano command, first run: source $(printf %q "$venv/bin/activate")"
fi
