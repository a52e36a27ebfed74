#!/usr/bin/env bash
# Installs the committed project as a wheel and from its git URL, in new environments, and runs its main job there.
# usage: tests/package.sh [PYTHON]
set -euo pipefail
python="${1:-python3}"
project="$(cd "$(dirname "$0")/.." && pwd)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export AMSLER_CACHE="$scratch/cache"
table="$project/tests/stored/format-1"

"$python" -m venv plain
plain/bin/pip wheel --quiet --no-deps "git+file://$project"
plain/bin/pip install --quiet ./amsler-*.whl
plain/bin/python - <<'PYTHON'
from importlib.util import find_spec

from amsler.demo.table import synthetic_table

assert find_spec("torch") is None
synthetic_table().to_csv("synthetic.csv", index=False)
PYTHON
plain/bin/amsler train synthetic.csv --out table --shareable
plain/bin/amsler predict "$table/table" "$table/synthetic-external.csv" --out stored.csv

"$python" -m venv images
images/bin/pip install --quiet "amsler[images] @ git+file://localhost$project"
images/bin/amsler demo
HF_HUB_OFFLINE=1 images/bin/amsler predict runs/demo/scans "$table/synthetic-external" --out scans.csv
