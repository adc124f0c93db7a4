"""The commands that are queries. Their options and help come from `incumbent.asking.queries`."""

from collections.abc import Callable
from typing import Annotated, Any

from cyclopts import Parameter

from incumbent.asking import queries
from incumbent_cli.options import FLAT, Output, connect_existing
from incumbent_proto.errors import InputError

GATE_NOT_MET = 3
"""The exit code of a comparison that does not show what `--require` asks for."""


def _ask(experiment: str, query: Any, output: Output | None) -> int:
    output = output or Output()
    with connect_existing(output.store) as bench:
        answer = output.show(bench, experiment, query)
    return GATE_NOT_MET if answer.method.get("met") is False else 0


def _command(kind: type[Any]) -> Callable[..., int]:
    """A command with a query's name, help and options."""

    def command(
        experiment: Annotated[str, Parameter(help="The experiment's name.")],
        /,
        query: Any = None,
        *,
        output: Annotated[Output | None, FLAT] = None,
    ) -> int:
        return _ask(experiment, query or kind(), output)

    command.__name__ = kind.__name__.lower()
    command.__doc__ = kind.__doc__
    command.__annotations__["query"] = Annotated[kind | None, FLAT]
    return command


def status(experiment: str | None = None, /, *, output: Annotated[Output | None, FLAT] = None) -> int:
    """List the experiments, or show how far each solver of one has come."""
    if experiment == "":
        raise InputError("the experiment's name is empty; leave it out to list the experiments")
    return _ask(experiment or "", queries.Status(), output)


def stream(
    experiment: str,
    /,
    n: Annotated[
        int | None, Parameter(name=["-n", "--n"], help="How many positions. By default, those planned.")
    ] = None,
    *,
    output: Annotated[Output | None, FLAT] = None,
) -> int:
    """List the instance stream: what to run, in which order, with which seed."""
    return _ask(experiment, queries.Stream(n), output)


def compare(
    experiment: str,
    a: str | None = None,
    b: str | None = None,
    /,
    *,
    query: Annotated[queries.ComparisonOptions | None, FLAT] = None,
    output: Annotated[Output | None, FLAT] = None,
) -> int:
    """Say which solver is better, by how much, and how sure that is.

    Parameters
    ----------
    a
        A solver, or NAME@VERSION. Without it, all pairs are compared.
    b
        The one to compare it with. Without it, A is compared with every other.
    """
    return _ask(experiment, queries.Compare(a, b, **vars(query or queries.ComparisonOptions())), output)


runs = _command(queries.Runs)
events = _command(queries.Events)
sample = _command(queries.Sample)
summary = _command(queries.Summary)
rank = _command(queries.Rank)
plan = _command(queries.Plan)
curves = _command(queries.Curves)
audit = _command(queries.Audit)
