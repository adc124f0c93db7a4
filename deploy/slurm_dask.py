"""One experiment on Slurm through dask-jobqueue: python slurm_dask.py experiment.toml WORKERS HOST

HOST is this machine's address on the cluster's network. Workers need the experiment's folder, but no token.
Anyone who can reach a scheduler can run code through it, so this one uses TLS, which needs `cryptography`.
"""

import sys

from dask_jobqueue import SLURMCluster

import incumbent

file, workers, host = sys.argv[1:]
scheduler = {"host": host, "dashboard_address": "127.0.0.1:0"}
with SLURMCluster(cores=1, memory="2GB", walltime="01:00:00", scheduler_options=scheduler, security=True) as cluster:
    cluster.scale(jobs=int(workers))
    with incumbent.connect() as bench:
        print(bench.run(file, dask=cluster).compare())
