"""Opens and declares experiments."""

import json
import time
from typing import Any, NamedTuple

import msgspec

from incumbent_proto import limits, pb
from incumbent_proto.amounts import parse_amount
from incumbent_proto.errors import ConflictError, InputError, NotFoundError, suggest
from incumbent_proto.messages import SENSES, SIGNS, flatten
from incumbent_proto.seeds import seed_for
from incumbent_proto.text import hide_tokens
from incumbent_server.store import history, protections, stream
from incumbent_server.store.database import Session, listed
from incumbent_server.store.instances import InstanceEdits
from incumbent_server.store.judging import JUDGED_RUNS, judging
from incumbent_server.store.stream import Design, Position

_STOPPING = {pb.STOPPING_RACING: "racing", pb.STOPPING_STOPPED: "stopped"}
_SOURCE_CHARACTERS = 1 << 20


class Definition(NamedTuple):
    name: str
    sign: int
    objective: str
    analysis: dict[str, Any]
    design: Design | None

    @property
    def measures_time(self) -> bool:
        """Whether the budget is a time, or the default question is on the wall clock."""
        fixed = self.design.fixed if self.design else {}
        if any(fixed.get(key, "none") != "none" for key in ("budget.seconds", "budget.cpu_seconds")):
            return True
        clock = self.analysis.get("clock")
        unit = parse_amount(self.analysis["at"], clock).unit if "at" in self.analysis else "share"
        return (clock if unit == "share" else unit) == "seconds"


def definition(session: Session, name: str) -> Definition:
    found = session.rows(
        "SELECT sign, objective, analysis, design FROM experiments WHERE experiment = $name", name=name
    )
    if not found:
        names = [name for (name,) in session.rows("SELECT experiment FROM experiments ORDER BY created DESC")]
        raise NotFoundError(f"there is no experiment {name!r:.100}; {suggest(name, names)}")
    sign, objective, analysis, design = found[0]
    return Definition(
        name=name,
        sign=sign,
        objective=objective or "objective",
        analysis=json.loads(analysis or "{}"),
        design=msgspec.json.decode(design, type=Design) if design else None,
    )


def dealt(session: Session, name: str) -> list[Position]:
    """Return the positions of the stream so far, planned or not."""
    sql = "SELECT position, member, instance, repeat FROM stream WHERE experiment = $name ORDER BY position"
    return [Position(*row) for row in session.rows(sql, name=name)]


def describe(session: Session, name: str) -> pb.OpenResponse:
    sign = definition(session, name).sign
    others = session.rows(
        "SELECT instance FROM instances WHERE experiment = $name AND sign != $sign", name=name, sign=sign
    )
    return pb.OpenResponse(sense=SENSES[sign], senses={instance: SENSES[-sign] for (instance,) in others})


def declare(session: Session, request: pb.DeclareRequest) -> pb.DeclareResponse:
    """Create or update an experiment. If the request has a design, the response says which runs are still to make."""
    name = request.experiment
    session.changes(name)
    old = _find_or_create(session, name, SIGNS.get(request.sense))

    instances = InstanceEdits(session, name, old.sign, (instance.name for instance in request.instances))
    for instance in request.instances:
        instances.merge(instance, replace=bool(instance.checksum))
    instances.save()
    _update_settings(session, request)

    if not request.HasField("design"):
        _declare_solvers(session, request, last_position=0)
        return pb.DeclareResponse()
    design = redesign(name, old.design, _design(request.design, old.design))
    design.protections = protections.declared(session, request, old.design)
    plan = replan(session, name, design)
    if old.design:
        _note_growth(session, name, old.design.size, design.size)
    _declare_solvers(session, request, last_position=plan[-1].position if plan else 0)
    response = _missing(session, request, plan, design.seed)
    response.protections.CopyFrom(pb.Protections(warm_up=design.protections.warm_up, pin=design.protections.pin))
    return response


def _find_or_create(session: Session, name: str, sign: int | None) -> Definition:
    try:
        found = definition(session, name)
    except NotFoundError as error:
        if not sign:
            raise NotFoundError(f"{error}\nTo create it, give its sense: 'min' or 'max'.") from None
        limits.check_name("experiment", name)
        row = {"experiment": name, "sign": sign, "tolerance": limits.TOLERANCE, "created": time.time()}
        session.add("experiments", [row])
        return definition(session, name)
    if sign and sign != found.sign:
        raise ConflictError(f"the sense of the experiment {name!r} has changed; restore it, or use a new name")
    return found


def _update_settings(session: Session, request: pb.DeclareRequest) -> None:
    """What the request leaves out stays as it is."""
    analysis = tolerance = None
    if request.HasField("analysis"):
        defaults = flatten(request.analysis)
        analysis = json.dumps(defaults)
        tolerance = defaults.get("tolerance", limits.TOLERANCE)
    session.rows(
        """UPDATE experiments SET objective = coalesce($objective, objective), analysis = coalesce($analysis, analysis),
        tolerance = coalesce($tolerance, tolerance), source = coalesce($source, source) WHERE experiment = $name""",
        objective=request.objective[: limits.NAME_CHARACTERS] or None,
        analysis=analysis,
        tolerance=tolerance,
        source=hide_tokens(request.source)[:_SOURCE_CHARACTERS] or None,
        name=request.experiment,
    )


def _note_growth(session: Session, name: str, old_size: int, new_size: int) -> None:
    """The audit tells of a plan that grew once there were runs, since their results may have been the reason."""
    if new_size > old_size > 0 and session.rows("FROM runs WHERE experiment = $name LIMIT 1", name=name):
        history.add(session, name, "plan", f"from {old_size:,} to {new_size:,} runs")


def _declare_solvers(session: Session, request: pb.DeclareRequest, last_position: int) -> None:
    now = time.time()
    rows = []
    for place, solver in enumerate(request.solvers):
        limits.check_name("solver", solver.name)
        limits.check_name("version", solver.version)
        rows.append(
            {
                "experiment": request.experiment,
                "solver": solver.name,
                "version": solver.version,
                "params": hide_tokens(solver.params) or None,
                "declared": now + 1e-6 * place,  # Of several versions of one solver, the last is the latest.
                "planned": last_position,
                "stopping": _STOPPING.get(request.stopping, ""),
            }
        )
    session.add("declarations", rows)


def declare_for_import(session: Session, last: pb.ImportRequest, token: str) -> bool:
    """A new experiment gets the import's defaults. True if the same sources have been imported before."""
    request = last.commit
    name = request.experiment
    if last.once and not last.sources:
        raise InputError("`once` needs `sources`, or every later import would be taken for this one")
    if session.rows("FROM experiments WHERE experiment = $name", name=name):
        for field in ("analysis", "objective", "sense"):
            request.ClearField(field)
    declare(session, request)
    seen = session.rows("FROM history WHERE experiment = $name AND detail = $sources", name=name, sources=last.sources)
    if not seen:
        history.add(session, name, "import", last.sources[:64], token)
    return bool(seen)


def _design(given: pb.Design, old: Design | None) -> Design:
    seed = given.seed if given.HasField("seed") else (old or Design()).seed
    return Design(
        seed=seed,
        pool=list(dict.fromkeys(given.pool)),
        generated=given.generated,
        runs=given.runs,
        repeats=given.repeats,
        fixed=dict(given.fixed) | {"design.seed": str(seed)},
    )


def redesign(name: str, old: Design | None, new: Design) -> Design:
    """Return the design to store, or raise if `new` may not follow `old`."""
    fixed = _with_cpu_budget(new.fixed)
    if new.size > limits.POSITIONS:
        raise InputError(f"the design has {new.size:,} runs for each solver, and the limit is {limits.POSITIONS:,}")
    for member in new.pool:
        limits.check_name("instance", member)
    if old and old.size and not new.size:
        if set(new.pool) != set(old.pool):
            raise ConflictError(f"the instances of {name!r} come from its experiment file, so change them there")
        new = msgspec.structs.replace(old)
    if old:
        stored = _with_cpu_budget(old.fixed)
        for key, value in fixed.items():
            if stored.get(key, value) != value:
                raise ConflictError(
                    f"{key} of the experiment {name!r} has changed from {stored[key]} to {value}, so new runs "
                    "would not compare with the stored ones; restore it, or use a new name (--set name=NEW)"
                )
        new.fixed = old.fixed | fixed
    return new


def _with_cpu_budget(fixed: dict[str, str]) -> dict[str, str]:
    """A runner that states a budget and does not mention CPU time is too old to limit that."""
    if "budget.seconds" in fixed and "budget.cpu_seconds" not in fixed:
        return fixed | {"budget.cpu_seconds": "none"}
    return fixed


def replan(session: Session, name: str, design: Design) -> list[Position]:
    """Store the design, deal the positions that it still needs, and return all that it plans."""
    encoded = msgspec.json.encode(design).decode()
    session.rows("UPDATE experiments SET design = $design WHERE experiment = $name", design=encoded, name=name)
    plan, new = stream.planned(design, dealt(session, name))
    session.add("stream", [{"experiment": name, "planned": True, **position._asdict()} for position in new])
    session.rows(
        "UPDATE stream SET planned = NOT planned WHERE experiment = $name AND planned != (position IN (FROM plan))",
        plan=listed((position.position for position in plan), "int64"),
        name=name,
    )
    return plan


def _missing(session: Session, request: pb.DeclareRequest, plan: list[Position], seed: int) -> pb.DeclareResponse:
    """Count the planned runs that have been made, and list the others.

    A position with no run is due with the retry number 0. One with a run is due only if that has a `next_retry`.
    """
    measures_time = definition(session, request.experiment).measures_time
    made = session.rows(
        f"""SELECT solver, version, position, status IN ('crashed', 'invalid') OR doubt = 'wrong', CASE
            WHEN $retry AND status = 'crashed' THEN retry + 1
            WHEN $retry AND disturbed AND (budget_seconds IS NOT NULL OR $measures_time) THEN retry END
        FROM {JUDGED_RUNS} WHERE position IS NOT NULL AND counted""",
        **judging(session, request.experiment),
        retry=request.retry,
        measures_time=measures_time,
    )
    outcomes = {(solver, version, position): outcome for solver, version, position, *outcome in made}
    solvers = [(solver.name, solver.version) for solver in request.solvers]
    response = pb.DeclareResponse(measures_time=measures_time)
    for position, member, instance, repeat in plan:
        retries = {}
        for index, solver in enumerate(solvers):
            has_failed, next_retry = outcomes.get((*solver, position), (False, 0))
            if next_retry is None:
                response.done += 1
                response.failed += has_failed
            else:
                retries[index] = next_retry
        if retries:
            response.missing.add(
                position=position,
                member=member,
                instance=instance,
                repeat=repeat,
                seed=seed_for(seed, instance, repeat),
                solvers=list(retries),
                retries=list(retries.values()) if any(retries.values()) else [],
            )
    return response
