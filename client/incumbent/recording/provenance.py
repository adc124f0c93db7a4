"""Where runs are made. The environment's variables are never recorded."""

import getpass
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from incumbent_proto import pb


def describe_process(jobs: int, packages: tuple[str, ...] = ()) -> pb.Recorder:
    """The machine, user, software and commit of this process, as far as they can be found out.

    `packages` are those that its solvers import in other processes.
    """
    recorder = pb.Recorder(
        host=platform.node(),
        cpu=platform.machine(),
        cores=os.cpu_count(),
        os=f"{platform.system()} {platform.release()}",
        jobs=jobs,
        software=", ".join([f"python {platform.python_version()}", *sorted({*packages, *imported_packages()})]),
    )
    with suppress(KeyError, OSError):
        recorder.user = getpass.getuser()
    with suppress(OSError), Path("/proc/cpuinfo").open() as cpus:
        if model := re.search(r"model name\s*: (.*)", cpus.read(4096)):
            recorder.cpu = model[1]
    with suppress(OSError, subprocess.SubprocessError):
        describe = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        recorder.git_commit = subprocess.run(describe, capture_output=True, text=True, timeout=5).stdout.strip()
    return recorder


def imported_packages() -> tuple[str, ...]:
    """The imported packages that state a version."""
    found = []
    for name, module in sys.modules.copy().items():
        if "." in name or name in sys.stdlib_module_names or name.startswith("_"):
            continue
        # Asking a lazy module for an attribute could make it import more.
        version = getattr(module, "__dict__", {}).get("__version__")
        if isinstance(version, str):
            found.append(f"{name} {version}")
    return tuple(sorted(found))
