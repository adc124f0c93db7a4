"""The commands that make runs."""

import shlex
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import incumbent
from incumbent.asking import queries
from incumbent_cli.options import Output, Store, connect_existing
from incumbent_cli.terminal import say
from incumbent_proto.errors import InputError, RefusedError
from incumbent_proto.text import count

Jobs = Annotated[
    int | None, Parameter(alias="-j", help="How many runs to make at once. By default, one for each core.")
]


def run(
    file: Path,
    /,
    *,
    jobs: Jobs = None,
    set: list[str] | None = None,
    until_decided: bool = False,
    margin: str | None = None,
    pin: Annotated[bool, Parameter(negative="--no-pin")] = True,
    retry: bool = False,
    shard: str | None = None,
    dask: str | None = None,
    store: Store = None,
    json: bool = False,
) -> int:
    """Make the runs that an experiment lacks, and print the verdict. It resumes, tops up and adds solvers.

    Parameters
    ----------
    file
        The experiment file.
    set
        Override a key of the file, like design.runs=20. May be repeated.
    until_decided
        Stop as soon as one solver is better, or all are equivalent. A solver that is beaten stops using time.
    margin
        A difference too small to matter, like 0.5%. It holds for this race and its verdict, and is not stored.
    pin
        Give each job cores of its own, if there are enough.
    retry
        Also make again the runs that crashed or were disturbed. The crashes stay on record.
    shard
        Make only this part of the runs, like 3/8, for job arrays. Shards count from 1.
    dask
        Run on the workers of the Dask scheduler at this address.
    json
        Print the experiment's status as JSON instead of the verdict.
    """
    from incumbent_adapters.running.runner import RunnerOptions, run_experiment

    with ExitStack() as stack:
        # The runner connects only once it has read the file, so a mistake in that creates no store.
        connect = cache(lambda: stack.enter_context(incumbent.connect(store)))
        options = RunnerOptions(
            jobs=jobs,
            set=set or (),
            until_decided=until_decided,
            margin=margin,
            pin=pin,
            retry=retry,
            shard=shard,
            dask=dask,
        )
        result = run_experiment(connect, file, options, progress=True)
        say(_tally(result.experiment, made=result.made, stored=result.stored, failed=result.failed), aside=True)
        if json:
            Output(json=True).show(connect(), result.experiment, queries.Status())
        elif not shard:
            _show_results(connect(), result.experiment, result.solvers, margin)
    return 1 if result.failed else 0


def replay(file: Path, run: str, /, *, set: list[str] | None = None, store: Store = None) -> int:
    """Make one run again from its seed, and say whether its trace is the same on the evaluation clock.

    Parameters
    ----------
    file
        The experiment file.
    run
        The start of the run's id, as `incumbent runs` shows it.
    set
        The overrides that the experiment was run with.
    """
    from incumbent_adapters.running.replay import replay

    with connect_existing(store) as bench:
        same, text = replay(bench, file, run, set or ())
    say(text)
    return 0 if same else 1


def demo(*, jobs: Jobs = None, store: Store = None) -> int:
    """Compare three job-shop solvers on Taillard's instances. It writes the experiment to ./incumbent-demo."""
    from incumbent_adapters.experiment.starters import write_demo

    file = write_demo(Path("incumbent-demo"))
    say(f"Running {file}: three solvers on 30 Taillard job shops, 0.5 s each", aside=True)
    code = run(file, jobs=jobs, store=store)
    page = file.with_name("report.html")
    with incumbent.connect(store) as bench:
        bench.experiment("demo").report(page)
    say(f"\nThe report, with charts, is in {page}")
    _suggest_next_steps(file, store)
    return code


def _suggest_next_steps(file: Path, store: str | None) -> None:
    where = f" --store {shlex.quote(store)}" if store else ""
    purposes = {
        f"incumbent compare demo annealing restarts --over-time{where}": "who leads when?",
        f"incumbent summary demo --normalize gap --by jobs,machines{where}": "the gap to the best known, by size",
        f"incumbent dashboard{where}": "explore it in the browser",
        f"incumbent run {file} --set design.runs=60{where}": "add more runs",
        "incumbent init": "start an experiment of your own",
    }
    width = max(map(len, purposes))
    say("\nTry next:")
    for command, purpose in purposes.items():
        say(f"  {command:<{width}}  # {purpose}")


def init(folder: Path = Path(), /) -> None:
    """Write a small experiment that runs as it is, for you to make your own."""
    from incumbent_adapters.experiment.starters import write_starter

    file = write_starter(folder)
    say(f"Wrote {file} and {file.with_name('solvers.py')}. Next:\n  incumbent run {shlex.quote(str(file))}")


def schema() -> None:
    """Print the JSON Schema of the experiment file, with which editors check and complete it."""
    from incumbent_adapters.experiment.spec import schema

    say(schema(), end="")


def plugins() -> None:
    """List the solver adapters, problems and formats, with the command that installs what is missing."""
    from incumbent_adapters.experiment.spec import SolverTable
    from incumbent_adapters.plugins import Plugins

    found = Plugins()
    for kind in ("solvers", "problems", "formats"):
        say(kind)
        for name, plugin in sorted(found.every(kind).items()):
            try:
                made = plugin(SolverTable()) if kind == "solvers" else plugin()
                state = made.version() or "built in"
            except ImportError, OSError:
                state = f"missing: {plugin.install}"
            say(f"  {name:<17}{', '.join(getattr(plugin, 'problems', ())):<23}{state}")
    for name, cause in found.broken.items():
        say(f"broken\n  {name:<17}{cause}")


def _tally(experiment: str, *, made: int, stored: int, failed: int) -> str:
    text = f"{experiment}: made {count(made, 'run')}"
    if stored:
        text += f", and had {stored:,}"
    if failed:
        text += f"; {failed:,} crashed or gave wrong answers"
    return text


def _show_results(bench: incumbent.Bench, experiment: str, solvers: list[str], margin: str | None) -> None:
    try:
        print()
        Output().show(bench, experiment, queries.Summary(solvers=solvers))
        if len(solvers) > 1:
            print()
            Output().show(bench, experiment, queries.Compare(solvers=solvers, margin=margin))
    except (InputError, RefusedError) as error:
        say(f"There is no verdict yet: {error}", aside=True)
