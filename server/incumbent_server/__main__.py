"""Runs the server. `incumbent serve` and embedded stores both start here."""

import argparse
import gc
import os
import sys
from pathlib import Path


class _NoPandas:
    """Arrow and DuckDB import pandas if it is installed, which would double the time that starting takes."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m incumbent_server")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--listen", help="HOST:PORT; without it, the server is embedded and exits when it is idle")
    parser.add_argument("--web", help="HOST:PORT")
    parser.add_argument("--sign-in", action="store_true")
    parser.add_argument("--certificate", type=Path)
    parser.add_argument("--key", type=Path)
    parser.add_argument("--behind-proxy", action="store_true")
    parser.add_argument("--read-only", action="store_true", help="serve only the process that reads the output")
    arguments = parser.parse_args()

    sys.meta_path.insert(0, _NoPandas)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Queries run side by side, and idle BLAS threads spin.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Its own pool keeps what it has freed.
    gc.disable()  # Imports make many objects and no garbage.
    from incumbent_server.service import host

    gc.freeze()
    gc.enable()
    host.main(host.HostOptions(**vars(arguments)))


main()
