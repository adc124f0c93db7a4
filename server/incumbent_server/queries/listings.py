"""Queries that list what is stored: `status`, `runs`, `events`, `stream` and `sample`."""

from itertools import islice
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from incumbent_proto import limits
from incumbent_proto.errors import InputError, NotFoundError
from incumbent_proto.seeds import seed_for
from incumbent_proto.text import count
from incumbent_server.arrays import Ints
from incumbent_server.present.answer import Answer, listing, table
from incumbent_server.queries.summary import describe_values
from incumbent_server.store import Store, experiments, listings
from incumbent_server.store.snapshot import Runs, Snapshot
from incumbent_server.store.stream import deal
from incumbent_server.values import features
from incumbent_server.values.layout import numbered, with_features
from incumbent_server.values.measures import measure
from incumbent_server.values.scales import normalised
from incumbent_server.values.selection import Selection, Solvers, select
from incumbent_server.values.settings import Settings


class RunsSettings(Settings):
    run: str | None = None
    status: (
        Literal["finished", "optimal", "infeasible", "unbounded", "crashed", "invalid", "running", "interrupted"] | None
    ) = None
    details: bool = False
    latest: Annotated[int, Meta(ge=1)] | None = None


class StreamSettings(Settings):
    n: Annotated[int, Meta(le=limits.POSITIONS)] | None = None


class SampleSettings(Settings):
    size: Annotated[int, Meta(ge=1)] | None = None
    seed: int = 1


def overview(store: Store) -> Answer:
    with store.database.read() as session:
        result = listings.experiments(session)
    return Answer(f"the store has {count(len(result), 'experiment')}", result)


def status(store: Store, snapshot: Snapshot, settings: Settings) -> Answer:
    attempts, versions, solvers = snapshot.attempts, snapshot.versions, Solvers(snapshot)
    latest = {solvers.find(name) for name in solvers.history}
    indexes = range(len(versions))
    tallies = {
        "runs": attempts.counted,
        **{name: attempts.counted & attempts.have(name) for name in ("crashed", "invalid")},
        **{name: attempts.have(name) for name in ("running", "interrupted")},
    }
    columns = {name: np.bincount(attempts.version[flags], minlength=len(versions)) for name, flags in tallies.items()}
    missing = [0 if snapshot.stopped(index) else len(snapshot.missing(index)) for index in indexes]
    runs = snapshot.runs
    result = table(
        {
            "solver": [version.solver for version in versions],
            "version": [version.version for version in versions],
            "latest": [index in latest for index in indexes],
            "instances": np.bincount(runs.version[numbered(runs.version, runs.instance)[1]], minlength=len(versions)),
            **columns,
            "planned": [len(snapshot.plan_of(index)) for index in indexes],
            "missing": missing,
            "params": [version.params for version in versions],
        }
    )
    made, left = sum(int(columns["runs"][index]) for index in latest), sum(missing[index] for index in latest)
    state = [f"{count(made, 'run')} of {count(len(latest), 'solver')}"]
    state += [f"{left:,} still to make"] * bool(left) + ["stopped when decided"] * any(map(snapshot.stopped, latest))
    state += [f"{n:,} {name}" for name in ("running", "crashed", "invalid") if (n := columns[name][list(latest)].sum())]
    method = {
        "sense": "min" if snapshot.definition.sign > 0 else "max",
        "finished": not left and not columns["running"].any(),
    }
    shown = ["solver", "version", *["latest"] * (len(latest) < len(versions)), "instances", "runs"]
    shown += [name for name in result.column_names[5:-1] if any(result[name].to_pylist())]
    return Answer(f"{snapshot.definition.name}: {listing(state, 6)}", result, method, columns=shown)


def runs(store: Store, snapshot: Snapshot, settings: RunsSettings) -> Answer:
    chosen = attempts_of(store, snapshot, settings)
    with store.database.read() as session:
        details = settings.details or settings.run is not None
        result = listings.runs(session, snapshot.definition.name, chosen.number, details=details)
    shown = result.column_names[:11]
    shown += [name for name in ("late", "verified") if any(result[name].to_numpy())]
    shown += ["counted"] * (not chosen.counted.all()) + ["reason"] * (result["reason"].null_count < len(result))
    headline = count(len(chosen), "run") + (f", of which {chosen.counted.sum():,} count" if "counted" in shown else "")
    return Answer(headline, result, columns=() if details else shown)


def events(store: Store, snapshot: Snapshot, settings: RunsSettings) -> Answer:
    chosen = attempts_of(store, snapshot, settings)
    if (size := int(chosen.events.sum())) > limits.ROWS:
        raise InputError(f"that is {size:,} events, and the limit is {limits.ROWS:,}; use --solvers, --where or --run")
    with store.database.read() as session:
        result = listings.traces(session, chosen.number)
    counted = np.isnan(chosen.seconds).all() or not np.isnan(chosen.budget_evaluations).all()
    clock, signs = (
        settings.clock or ("evaluations" if counted else "seconds"),
        set(snapshot.instances.sign[chosen.instance].tolist()),
    )
    method = {
        "clock": clock,
        "end": float(np.fmax.reduce(np.fmin(getattr(chosen, clock), getattr(chosen, f"budget_{clock}")), initial=0)),
        "value": snapshot.definition.objective,
        "better": "lower" if signs == {1} else "higher" if signs == {-1} else "mixed",
    }
    return Answer(f"{count(len(result), 'event')} of {count(len(chosen), 'run')}", result, method)


def stream(store: Store, snapshot: Snapshot, settings: StreamSettings) -> Answer:
    name, design = snapshot.definition.name, snapshot.definition.design
    if design is None or not design.pool:
        raise NotFoundError(f"{name!r} has no stream; `run` gives it one, and so does bench.experiment(instances=…)")
    with store.database.read() as session:
        dealt = experiments.dealt(session, name)
    size = (design.size or len(design.pool)) if settings.n is None else settings.n
    positions = list(islice(deal(design, dealt), size))
    columns = {
        "position": [position.position for position in positions],
        "instance": [position.instance for position in positions],
        "repeat": [position.repeat for position in positions],
        "member": [position.member for position in positions],
        "seed": [seed_for(design.seed, position.instance, position.repeat) for position in positions],
    }
    headline = f"{count(size, 'position')} on {count(len({each.instance for each in positions}), 'instance')}"
    return Answer(
        headline,
        table(columns),
        {"seed": design.seed, "planned": design.size},
        columns=["position", "instance", "repeat", "seed"],
    )


def sample(store: Store, snapshot: Snapshot, settings: SampleSettings) -> Answer:
    if "normalize" not in settings.asked:
        settings.normalize = None
    selection = select(snapshot, settings)
    values = measure(store.traces, selection.shared() if settings.size else selection, settings)
    values, scale = normalised(store.traces, values, settings, "none")
    selection, runs = values.selection, values.selection.runs
    order = np.lexsort((runs.repeat, runs.instance, selection.solver))
    if settings.size:
        order = order[_draw(selection, settings.size, settings.seed)[order]]
    parts = features.groups(snapshot.instances, settings)
    keys = parts.columns(parts.part[runs.instance[order]])
    keys.pop("instance", None)
    columns = {
        "solver": [selection.labels[solver] for solver in selection.solver[order].tolist()],
        "instance": selection.names(runs.instance[order]),
        "repeat": runs.repeat[order],
        "value": values.value[order],
        **({"hit": ~values.failed[order]} if values.kind == "time" else {}),
    }
    method = {"description": values.when, **describe_values(values, scale, settings)}
    headline = f"{values.noun}, in {count(len(order), 'run')}"
    return Answer(headline, table(with_features(keys, columns)), method, selection.notes)


def _draw(selection: Selection, size: int, seed: int) -> np.ndarray:
    """`size` runs of each solver, in rounds over the instances, which are in the same random order for all."""
    rng, runs = np.random.default_rng(seed), selection.runs
    turn = rng.permutation(len(selection.snapshot.instances.names))[runs.instance]
    made = np.bincount(selection.solver)
    if made.min() < size:
        raise InputError(f"--size is {size:,}, but {selection.labels[made.argmin()]} has {count(made.min(), 'run')}")
    luck = np.empty(len(runs))
    luck[np.lexsort((runs.repeat, runs.instance, selection.solver))] = rng.random(len(runs))
    round_ = _place(numbered(selection.solver, runs.instance)[0], luck)
    return _place(selection.solver, turn, round_) < size


def _place(group: Ints, *keys: np.ndarray) -> Ints:
    """Each element's place within its group, when sorted by the keys, last key first."""
    order, place = np.lexsort((*keys, group)), np.empty_like(group)
    place[order] = np.arange(len(group)) - np.searchsorted(group[order], group[order])
    return place


def attempts_of(store: Store, snapshot: Snapshot, settings: RunsSettings) -> Runs:
    """Unlike in an analysis, a bare name means all of a solver's versions, and runs that do not count are included."""
    attempts, solvers = snapshot.attempts, Solvers(snapshot)
    chosen = np.isin(attempts.version, solvers.every(solvers.labels(settings.solvers)))
    chosen &= features.matching(snapshot.instances, settings.where)[attempts.instance]
    if settings.status:
        chosen &= attempts.have(settings.status)
    if settings.run == "":
        raise InputError("the run's id is empty; `incumbent runs` lists the ids")
    if settings.run is not None:
        with store.database.read() as session:
            numbers = listings.numbers(session, snapshot.definition.name, settings.run)
        if not numbers:
            raise NotFoundError(f"there is no run {settings.run!r:.60}; `incumbent runs` lists them")
        chosen &= np.isin(attempts.number, numbers)
    return attempts.take(np.flatnonzero(chosen)[-(settings.latest or len(chosen)) :])
