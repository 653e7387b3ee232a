#!/usr/bin/env bash
# Makes the starter detector's weights: about 75 minutes of one core with bfloat16, and 12 GB in SCRATCH.
#
#   training/detector/make.sh DATA SCRATCH
#
# DATA holds a folder for each set in the model card. SCRATCH/left-out.safetensors, which is for measuring,
# has seen neither the KIT cars nor the second site of buildings.
set -euo pipefail
here=$(dirname "$0") data=$1 scratch=$2

crops() { python "$here/crops.py" "$data" "$scratch/crops" "$1" "$2" --seed "$3"; }
fit() { python "$here/fit.py" "$scratch/crops" "$@"; }

for kind in "minsk 600" "kit 200" "hit 650" "site 600" "urban 400" "ships 300" "grounds 600" "model-labelled 1000"; do
  crops $kind 0
done
crops model-labelled 1600 1
fit "$scratch/warm.safetensors" --steps 1000 --leave-out kit site2
fit "$scratch/first.safetensors" --start "$scratch/warm.safetensors" --steps 4500 --leave-out kit site2

crops anywhere 1000 0
crops model-labelled 900 2
crops site 250 1
fit "$scratch/second.safetensors" --start "$scratch/first.safetensors" --steps 2600 --rate 1.5e-3 --leave-out kit site2
fit "$scratch/third.safetensors" --start "$scratch/second.safetensors" --steps 700 --rate 5e-4

blend() { python "$here/blend.py" "$scratch/first.safetensors" "$@"; }
blend "$scratch/second.safetensors" "$scratch/left-out.safetensors"
blend "$scratch/third.safetensors" "$here/../../src/lookdown/models/starter/detector.safetensors"
