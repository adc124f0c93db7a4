"""A fault campaign: kills the server at random moments under many writers, kills writers, and cuts connections.

    python benchmarks/faults.py [--kills 100] [--writers 32]

Every writer notes the runs that it has ended and those that were acknowledged. Afterwards the store must hold each
exactly once and whole, and no half run may count. All traffic stays on the loopback interface.
`mishaps.py` is the campaign's second half.
"""

import argparse
import multiprocessing
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import incumbent
from incumbent_proto import pb

EVENTS = 40


class Relay:
    """Stands between writers and server, so that connections can be cut in mid-message."""

    def __init__(self):
        self.listener, self.target, self.open = socket.create_server(("127.0.0.1", 0), backlog=256), None, []
        self.address = f"grpc://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        sockets, self.open = self.open, []
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while near := self.listener.accept()[0]:
                try:
                    far = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    near.close()
                    continue
                self.open += [near, far]
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    @staticmethod
    def _copy(source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def write(address, token, ledger, stop):
    """Runs of known events. A line in the ledger says that a run has ended, or that all before it are acknowledged."""
    while not stop.exists():
        with suppress(incumbent.UnavailableError):
            bench = incumbent.connect(address, token=token)
            experiment = bench.experiment("faults")
            break
        time.sleep(0.2)
    with ledger.open("a", buffering=1) as notes:
        while not stop.exists():
            with experiment.record("s", ledger.name) as run:
                for step in range(EVENTS):
                    run.report(-step, evaluations=step + 1)
                    time.sleep(0.04 * (step % 10 == 9))
            print(run.id, file=notes)
            with suppress(incumbent.DeliveryError):
                bench.flush(0.3)
                print("acknowledged", file=notes)
    os._exit(0)  # What still waits is left to the next connection, as after a crash.


def serve(store, **options):
    command = [sys.executable, "-m", "incumbent_cli", "serve", "--store", store, "--listen", "127.0.0.1:0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
    started = re.search(r":(\d+)$", server.stdout.readline())
    assert started, "the store did not open"
    return server, int(started[1])


def stored(store):
    """Whether each run counts, and its objectives. Only what the server has is seen: the journals are elsewhere."""
    with incumbent.connect(store) as bench:
        query = """SELECT run, counted, status, coalesce(trace, []) AS trace FROM runs
            LEFT JOIN (SELECT run, list(objective ORDER BY event) AS trace FROM events GROUP BY run) USING (run)"""
        rows = bench.experiment("faults").sql(query).rows
    assert len({row["run"] for row in rows}) == len(rows), "a run is stored twice"
    for row in rows:
        assert row["trace"] == [-step for step in range(EVENTS if row["counted"] else len(row["trace"]))], row
    return {row["run"]: row["status"] for row in rows}


def campaign(folder, kills, writers, seed=1):
    rng, store, stop = random.Random(seed), str(folder / "store"), folder / "stop"
    (server, port), relay = serve(store), Relay()
    relay.target = port
    with incumbent.connect(store) as bench:
        bench.experiment("faults", sense="min")
        token = bench.channel.call("CreateToken", pb.CreateTokenRequest(name="writers", role="write"))[0].token
    ledgers, context = [], multiprocessing.get_context("spawn")

    def writer():
        ledgers.append(folder / f"writer-{len(ledgers)}")
        process = context.Process(target=write, args=(relay.address, token, ledgers[-1], stop), daemon=True)
        process.start()
        return process

    processes = [writer() for _ in range(writers)]
    try:
        deadline = time.monotonic() + 120
        while not all(ledger.exists() for ledger in ledgers) and time.monotonic() < deadline:
            time.sleep(0.1)
        for _ in range(kills):
            for fault in rng.sample(["cut", "writer"], 2):
                time.sleep(rng.uniform(0.05, 1))
                if fault == "cut":
                    relay.cut()
                else:
                    processes.pop(rng.randrange(writers)).kill()
                    processes.append(writer())
            time.sleep(rng.uniform(0.05, 1))
            server.kill()
            server.communicate()
            server, relay.target = serve(store)
        for process in processes:
            process.kill()
            process.join()
        server.kill()
        server.communicate()
        server, port = serve(store)

        notes = [ledger.read_text() for ledger in ledgers if ledger.exists()]
        ended = {run for text in notes for run in text.split()} - {"acknowledged"}
        acknowledged = {run for text in notes for run in text.rpartition("acknowledged")[0].split()} - {"acknowledged"}
        before = stored(store)
        assert all(before.get(run) == "finished" for run in acknowledged), "an acknowledged run is lost"
        with incumbent.connect(f"grpc://127.0.0.1:{port}", token=token) as bench:
            bench.deliver()
        after = stored(store)
        assert all(after.get(run) == "finished" for run in ended), "a run that had ended is lost"
        assert "running" not in after.values()
    finally:
        stop.touch()
        relay.listener.close()
        server.terminate()
        server.communicate()
    interrupted = list(after.values()).count("interrupted")
    return {
        "server kills": kills + 1,
        "acknowledged runs": len(acknowledged),
        "ended runs": len(ended),
        "interrupted": interrupted,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--writers", type=int, default=32)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch
        print(campaign(Path(scratch), arguments.kills, arguments.writers), "and nothing was lost or doubled")
