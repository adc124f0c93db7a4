"""What the tests share: real servers and commands, and ways to fill an experiment."""

import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import time
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import psutil
import pytest

from incumbent_proto.folder import Folder

ROOT = Path(__file__).parent.parent
CORPUS = ROOT.parent / "shared" / "corpus"
NO_CORPUS = "the corpus of real files is not beside this checkout"
NO_CORES = "there are not two cores to pin to"
COMMAND = [sys.executable, "-P", "-m", "incumbent_cli"]
INF = math.inf


def corpus(path):
    if not CORPUS.is_dir():
        pytest.skip(NO_CORPUS)
    return CORPUS / path


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def unpack(packed, folder):
    with tarfile.open(packed) as members:
        members.extractall(folder)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return result


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def server_pid(store):
    return Folder(Path(store)).read_address().pid


def stop_server(store):
    address = Folder(Path(store)).read_address()
    if address and alive(address.pid):
        psutil.Process(address.pid).terminate()
        wait_for(lambda: not alive(address.pid))


def column(answer, name):
    return answer.table[name].to_pylist()


def by(answer, key="solver"):
    return {row[key]: row for row in answer.rows}


def only(answer):
    (row,) = answer.rows
    return row


def record(experiment, results, **options):
    """`results[solver]` is a list with a value for each instance, or a dict of each instance's runs. None fails."""
    for solver, instances in results.items():
        named = instances if isinstance(instances, dict) else {f"i{k:03}": [v] for k, v in enumerate(instances)}
        for instance, values in named.items():
            for value in values:
                with experiment.record(solver, instance, **options) as run:
                    run.report(value)
    return experiment


def trace(experiment, solver, instance, events, clock="seconds", length=None, **options):
    """Record one run from (time, objective) pairs."""
    with experiment.record(solver, instance, **options) as run:
        for at, value in events:
            run.report(value, **{clock: at})
        if length is not None:
            run.report(**{clock: length})


class Project:
    """A folder in which the `incumbent` command is run."""

    def __init__(self, folder, store, name):
        self.folder, self.name, self.command = folder, name, COMMAND
        self.environment = os.environ | {"INCUMBENT_STORE": str(store)}

    def write(self, name, text, executable=False):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        path.chmod(0o755 if executable else 0o644)
        return path

    def experiment(self, solvers, budget="seconds = 5", instances=1, more=""):
        for k in range(instances):
            self.write(f"instances/i{k}.txt", str(k))
        head = (
            f'name = "{self.name}"\n[instances]\nfiles = "instances/*.txt"\nsense = "min"\n{more}\n[budget]\n{budget}\n'
        )
        return self.write("experiment.toml", head + dedent(solvers))

    def script(self, text, arguments="", **options):
        """An experiment whose one solver is a shell script."""
        self.write("solver.sh", f"#!/bin/sh\n{dedent(text)}", executable=True)
        return self.experiment(f"[solvers.s]\ncommand = './solver.sh {arguments}'", **options)

    def function(self, body, keys="", **options):
        """An experiment whose one solver is the function `solve`, with further keys of its table."""
        self.write("solver.py", body)
        return self.experiment(f'[solvers.s]\npython = "solver:solve"\n{keys}', **options)

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [*self.command, *map(str, arguments)], cwd=self.folder, env=self.environment, **pipes | options
        )

    def __call__(self, *arguments, code=0):
        with self.start(*arguments) as process:
            out, err = process.communicate()
        assert code in (None, process.returncode), out + err
        assert "Traceback" not in err.replace("  | Traceback", ""), err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def follow(self, message):
        """Run the commands that a message gives."""
        commands = re.findall(r"^  incumbent (.*)", message, re.MULTILINE)
        assert commands, message
        return [self(*shlex.split(command)) for command in commands]

    def run(self, *arguments, code=0):
        return self("run", "experiment.toml", *arguments, code=code)

    def json(self, query, *arguments, code=0):
        return json.loads(self(query, self.name, *arguments, "--json", code=code).stdout)

    def rows(self, query="runs", *arguments):
        return self.json(query, *arguments)["rows"]
