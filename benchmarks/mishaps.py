"""The second half of the fault campaign: damaged journals, restored servers, new host names and full disks.

    python benchmarks/mishaps.py [--rounds 10] [--writers 4]

In each round, every mishap strikes once while writers record. Then the campaign does what a user would: it runs
`incumbent deliver`, and the commands that this prints. Each run that a writer has ended must then be whole in the
store, or named in what the user was told: by its id, or by the damaged file that held it.

It moves into namespaces of its own, where it can mount small disks and change the host name. That needs Linux and
`unshare`, but no privileges. All traffic stays on the loopback interface.
"""

import argparse
import json
import multiprocessing
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import incumbent
from faults import EVENTS, Relay, serve, stored

_INSIDE = "MISHAPS_INSIDE"
_FRAME_HEAD = 24
"""A run's id stands at most this far into its first frame."""


def write(address, token, ledger, stop):
    """Records until it is stopped. The ledger has the runs that have ended, and beside it is all that it was told."""
    told = ledger.with_suffix(".told").open("a", buffering=1)
    warnings.showwarning = lambda message, *_, **__: print(message, file=told)
    try:
        with incumbent.connect(address, token=token, patience=2) as bench, ledger.open("a", buffering=1) as notes:
            experiment = bench.experiment("faults")
            while not stop.exists():
                try:
                    with experiment.record("s", ledger.name) as run:
                        for step in range(EVENTS):
                            run.report(-step, evaluations=step + 1)
                        run.report(solution=random.randbytes(2000).hex())
                    print(run.id, file=notes)
                except incumbent.DeliveryError as error:  # The journal's disk is full, and the run has not ended.
                    print(error, file=told)
                time.sleep(0.03)
    except incumbent.Error as error:
        print(error, file=told)


class Campaign:
    def __init__(self, folder, writers, seed):
        self.folder, self.writers, self.rng = folder, writers, random.Random(seed)
        self.store_disk, self.journal_disk = self._mount("store-disk"), self._mount("journal-disk")
        os.environ["XDG_STATE_HOME"] = str(self.journal_disk)
        self.store, self.backup = self.store_disk / "store", folder / "backup"
        self.relay, self.server = Relay(), None
        self.start_server()
        with incumbent.connect(self.store) as bench:
            bench.experiment("faults", sense="min")
        self.processes, self.ledgers = [], []
        self.told = ""
        self.held_in = {}
        """The damaged file that each run was in."""
        self.new_token()

    # What can go wrong.

    def damaged_journals(self):
        self.stop_server()
        self.let_record()
        for process in self.processes:
            process.kill()
            process.join()
        for path in sorted(self.journal_disk.glob("incumbent/journal/*/*/*.segment")):
            if self.rng.random() < 0.7:
                self._damage(path)
        self.start_server()

    def restored_from_a_copy(self):
        self.stop_server()
        shutil.copytree(self.store, self.backup)
        self.start_server()
        self.let_record()
        self.stop_server()
        shutil.rmtree(self.store)
        shutil.move(self.backup, self.store)
        self.start_server()
        self.let_record()

    def restored_from_an_archive(self):
        """The writers never reach the new store, whose tokens are new. So the backup is made once they are cut off."""
        self.relay.target = 0
        self.relay.cut()
        self.let_record()
        self.command("export", "--all", self.backup, "--store", self.store)
        self.stop_server()
        shutil.rmtree(self.store)
        self.start_server()
        self.command("import", self.backup, "--store", self.store)
        shutil.rmtree(self.backup)
        self.new_token()

    def new_host_name(self):
        self.stop_server()
        self.let_record()
        self.stop_writers()
        socket.sethostname(f"container-{self.rng.randrange(10**6)}")
        self.start_server()

    def full_store_disk(self):
        with self._filled(self.store_disk):
            self.let_record()
            if self.rng.random() < 0.5:
                self.stop_server()
                self.start_server()
            self.let_record()

    def full_journal_disk(self):
        self.stop_server()  # Otherwise each delivered segment makes room for the next.
        with self._filled(self.journal_disk):
            while not any("cannot write" in ledger.with_suffix(".told").read_text() for ledger in self.ledgers):
                time.sleep(0.1)
        self.start_server()
        self.let_record()

    # How it is played.

    def play(self, mishap):
        """Returns how many of the runs that ended have arrived, and how many were named."""
        self.start_writers()
        self.let_record()
        mishap(self)
        self.stop_writers()
        self.deliver()
        ended = {run for ledger in self.ledgers for run in ledger.read_text().split()}
        with multiprocessing.get_context("spawn").Pool(1) as pool:  # A process remembers its first host name.
            statuses = pool.apply(stored, [self.store])
        lost = {run for run in ended if statuses.get(run) != "finished"}
        silent = [run for run in lost if run[:8] not in self.told and self.held_in.get(run, run) not in self.told]
        assert not silent, f"{mishap.__name__}: {silent} are lost without a word. The user was told:\n{self.told}"
        assert "running" not in statuses.values() or lost, mishap.__name__
        self.ledgers, self.told = [], ""
        for kept in (*self.journal_disk.rglob("refused"), *self.journal_disk.rglob("damaged")):
            shutil.rmtree(kept)
        return Counter({"arrived": len(ended - lost), "named": len(lost)})

    def deliver(self):
        said = self.command("deliver", "--store", self.relay.address)
        for command in dict.fromkeys(re.findall(r"^  incumbent (.*)", said, re.MULTILINE)):
            self.command(*shlex.split(command))

    def command(self, *arguments):
        words = [sys.executable, "-m", "incumbent_cli", *map(str, arguments)]
        said = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
        assert "Traceback" not in said, said
        self.told += said
        return said

    def new_token(self):
        self.token = self.command("token", "create", "writers", "--store", self.store).split()[-1]
        os.environ["INCUMBENT_TOKEN"] = self.token

    def start_server(self):
        self.server, self.relay.target = serve(self.store, stderr=subprocess.DEVNULL)

    def stop_server(self):
        self.server.kill()
        self.server.communicate()

    def start_writers(self):
        stop, context = self.folder / "stop", multiprocessing.get_context("spawn")
        stop.unlink(missing_ok=True)
        self.ledgers = [self.folder / f"writer-{os.urandom(4).hex()}" for _ in range(self.writers)]
        self.processes = [
            context.Process(target=write, args=(self.relay.address, self.token, ledger, stop), daemon=True)
            for ledger in self.ledgers
        ]
        for process in self.processes:
            process.start()
        while not all(ledger.exists() and ledger.read_text() for ledger in self.ledgers):
            assert all(process.is_alive() for process in self.processes), "a writer could not start"
            time.sleep(0.05)

    def stop_writers(self):
        (self.folder / "stop").touch()
        for process, ledger in zip(self.processes, self.ledgers, strict=True):
            process.join()
            self.told += ledger.with_suffix(".told").read_text()

    def let_record(self):
        time.sleep(self.rng.uniform(0.5, 1.5))

    def _damage(self, path):
        data = path.read_bytes()
        at = self.rng.randrange(len(data.rstrip(b"\0")))
        harms = {
            "sector": data[: at & -512] + bytes(512) + data[(at & -512) + 512 :],
            "first byte": b"?" + data[1:],
            "bit": data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :],
            "cut": data[:at],
            "copy": data,
        }
        harm = self.rng.choice(list(harms))
        (path.with_stem(f"{path.stem} (1)") if harm == "copy" else path).write_bytes(harms[harm])
        # The file's name stands only for the runs at the damage. A writer's runs follow one another in its file.
        start, end = {"sector": (at - 512, at + 512), "bit": (at, at + 1), "cut": (at, len(data))}.get(harm, (0, 0))
        firsts = {}
        for found in re.finditer(rb"\n\x18([0-9a-f]{24})", data):
            firsts.setdefault(found[1].decode(), found.start() if firsts else 0)
        for run, (first, following) in zip(firsts, pairwise([*firsts.values(), len(data)]), strict=True):
            if start < following and first - _FRAME_HEAD < end and start < end:
                self.held_in[run] = path.name

    def _mount(self, name):
        (place := self.folder / name).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", name, place], check=True)
        return place

    @contextmanager
    def _filled(self, disk):
        """The disk shrinks to a little more than it holds, and ballast takes the rest."""
        size = shutil.disk_usage(disk).used + (16 << 20)
        subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)
        with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as file:
            while file.write(bytes(1 << 20)):
                pass
        yield
        (disk / "ballast").unlink()
        subprocess.run(["mount", "-o", "remount,size=1g", disk], check=True)


MISHAPS = [
    Campaign.damaged_journals,
    Campaign.restored_from_a_copy,
    Campaign.restored_from_an_archive,
    Campaign.new_host_name,
    Campaign.full_store_disk,
    Campaign.full_journal_disk,
]


def campaign(folder, rounds, writers, seed=1):
    """For each mishap, how many runs arrived and how many were named. It is played in a process of its own."""
    command = ["unshare", "--map-root-user", "--mount", "--uts", sys.executable, __file__]
    command += [f"--rounds={rounds}", f"--writers={writers}", f"--seed={seed}"]
    return json.loads(subprocess.check_output(command, env=os.environ | {_INSIDE: str(folder)}))


def _play(folder, rounds, writers, seed):
    game, tallies = Campaign(folder, writers, seed), {mishap.__name__: Counter() for mishap in MISHAPS}
    try:
        for _ in range(rounds):
            for mishap in game.rng.sample(MISHAPS, len(MISHAPS)):
                tallies[mishap.__name__].update(game.play(mishap))
    finally:
        game.stop_server()
    return tallies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--writers", type=int, default=4)
    parser.add_argument("--seed", type=int, default=1)
    options = vars(parser.parse_args())
    if _INSIDE in os.environ:
        print(json.dumps(_play(Path(os.environ[_INSIDE]), **options)))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for name, tally in campaign(Path(scratch), **options).items():
                print(f"{name.replace('_', ' ')}: {tally['arrived']:,} runs arrived, and {tally['named']:,} were named")
