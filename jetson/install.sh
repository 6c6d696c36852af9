#!/usr/bin/env bash
# From stock JetPack 4.6 to 7 to a checked install in .venv. Running it again updates it.
#
#   jetson/install.sh          installs this checkout
#   jetson/install.sh WHEEL    installs a wheel
set -euo pipefail

# shellcheck source=install.sh
source "$(dirname -- "$0")/../install.sh"

[[ $# == 0 || ($# == 1 && -f $1) ]] || fail "usage: $0 [WHEEL]"
install_package "${1:-$repository}" view,video,locate
exec "$venv/bin/gsplat-nano" doctor
