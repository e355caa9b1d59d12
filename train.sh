#!/usr/bin/env bash
# bash train.sh TASK [options]    sets up an environment if need be, then runs `zhbert train`.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/scripts/environment.sh"
use_environment requirements.txt

# How to call zhbert from the user's shell, for the hint after training.
if [ "$python" = "$root/.venv/bin/python" ] && [ -x "$root/.venv/bin/zhbert" ]; then
    program="$root/.venv/bin/zhbert"
    ZHBERT_COMMAND="$(printf %q "${program#"$PWD"/}")"
else
    ZHBERT_COMMAND="PYTHONPATH=$(printf %q "$root") $(printf %q "$python") -m zhbert"
fi
export ZHBERT_COMMAND
exec "$python" -P -m zhbert train "$@"
