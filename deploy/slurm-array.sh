#!/bin/sh
# One experiment as a job array, with no Dask:
#
#   export INCUMBENT_STORE=grpcs://bench.example.org:7420 INCUMBENT_TOKEN=...
#   sbatch --array=1-20 slurm-array.sh experiment.toml
#
# Submitting it again makes only the runs that are still missing.
#SBATCH --job-name=incumbent
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
set -eu
exec incumbent run "$1" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" --jobs "$SLURM_CPUS_PER_TASK"
