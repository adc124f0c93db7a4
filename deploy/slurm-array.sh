#!/bin/sh
# One experiment as a job array, with no Dask:
#
#   export INCUMBENT_STORE=grpcs://bench.example.org:7420 INCUMBENT_TOKEN=...
#   sbatch --array=1-20 slurm-array.sh experiment.toml 20
#
# The last argument is the number of shards. Submitting any of them again makes only the runs that are missing.
#SBATCH --job-name=incumbent
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
set -eu
exec incumbent run "$1" --shard "$SLURM_ARRAY_TASK_ID/$2" --jobs "$SLURM_CPUS_PER_TASK"
