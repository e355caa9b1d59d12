#!/usr/bin/env bash
# bash tests/run.sh [pytest options]    sets up an environment if need be, then runs the tests.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/environment.sh"
use_environment tests/requirements.txt test
cd "$root"
exec "$python" -m pytest --numprocesses 2 --dist loadfile "$@"
