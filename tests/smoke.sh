#!/usr/bin/env bash
# Usage: smoke.sh UV PYTHON. Installs crewline for that Python, and checks that the service and the sandbox work.
set -euo pipefail
uv=$1 python=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$uv" venv --quiet --python "$python" "$scratch/venv"
"$uv" pip install --quiet --python "$scratch/venv" --constraint requirements.lock .
cd "$scratch"
fresh() { env -i HOME="$scratch" PATH="$scratch/venv/bin:$PATH" LANG=C.UTF-8 timeout 60 "$@"; }

fresh python --version
echo /run health | fresh crewline chat | tee answer
grep --quiet Disk: answer
fresh python - <<'END'
import asyncio
from pathlib import Path

from agents.sandbox.sandbox import Sandbox
from agents.config.sandbox import SandboxSettings

outcome = asyncio.run(Sandbox(SandboxSettings(), []).run("whoami", Path("task")))
assert outcome.describe() == "teammate\n", outcome
print("The sandbox works.")
END
