"""Opens and declares experiments."""

import json
import time
from typing import Any, NamedTuple

import msgspec

from incumbent_proto import limits, pb
from incumbent_proto.errors import ConflictError, InputError, NotFoundError, suggest
from incumbent_proto.messages import SIGNS, flatten
from incumbent_proto.seeds import seed_for
from incumbent_proto.text import hide_tokens
from incumbent_server.store import stream
from incumbent_server.store.database import Session, listed
from incumbent_server.store.instances import InstanceEdits
from incumbent_server.store.judging import JUDGED_RUNS
from incumbent_server.store.stream import Design, Position

_SENSES = {sign: sense for sense, sign in SIGNS.items()}
_STOPPING = {pb.STOPPING_RACING: "racing", pb.STOPPING_STOPPED: "stopped"}


class Definition(NamedTuple):
    name: str
    sign: int
    objective: str
    analysis: dict[str, Any]
    design: Design | None


def definition(session: Session, name: str) -> Definition:
    found = session.rows(
        "SELECT sign, objective, analysis, design FROM experiments WHERE experiment = $name", name=name
    )
    if not found:
        names = [name for (name,) in session.rows("SELECT experiment FROM experiments ORDER BY created DESC")]
        raise NotFoundError(f"there is no experiment {name!r:.100}; {suggest(name, names)}")
    sign, objective, analysis, design = found[0]
    decoded = msgspec.json.decode(design, type=Design) if design else None
    return Definition(name, sign, objective or "objective", json.loads(analysis or "{}"), decoded)


def dealt(session: Session, name: str) -> list[Position]:
    sql = "SELECT position, member, instance, repeat FROM stream WHERE experiment = $name ORDER BY position"
    return [Position(*row) for row in session.rows(sql, name=name)]


def describe(session: Session, name: str) -> pb.OpenResponse:
    sign = definition(session, name).sign
    others = session.rows(
        "SELECT instance FROM instances WHERE experiment = $name AND sign != $sign", name=name, sign=sign
    )
    return pb.OpenResponse(sense=_SENSES[sign], senses={instance: _SENSES[-sign] for (instance,) in others})


def declare(session: Session, request: pb.DeclareRequest) -> pb.DeclareResponse:
    name, sign = request.experiment, SIGNS.get(request.sense)
    try:
        old = definition(session, name)
    except NotFoundError as error:
        if not sign:
            raise NotFoundError(f"{error}\nTo create it, give its sense: 'min' or 'max'.") from None
        limits.check_name("experiment", name)
        session.insert("experiments", [(name, sign, None, None, None, None, limits.TOLERANCE, time.time())])
        old = definition(session, name)
    if sign and sign != old.sign:
        raise ConflictError(f"the sense of the experiment {name!r} has changed; restore it, or use a new name")

    instances = InstanceEdits(session, name, old.sign, (instance.name for instance in request.instances))
    for instance in request.instances:
        instances.merge(instance, replace=bool(instance.checksum))
    instances.save()

    design = redesign(name, old.design, _design(request.design, old.design)) if request.HasField("design") else None
    session.rows(
        """UPDATE experiments SET objective = coalesce($objective, objective), analysis = coalesce($analysis, analysis),
        design = coalesce($design, design), tolerance = coalesce($tolerance, tolerance),
        source = coalesce($source, source) WHERE experiment = $name""",
        source=hide_tokens(request.source)[: 1 << 20] or None,
        tolerance=flatten(request.analysis).get("tolerance", limits.TOLERANCE)
        if request.HasField("analysis")
        else None,
        objective=request.objective[: limits.NAME_CHARACTERS] or None,
        analysis=json.dumps(flatten(request.analysis)) if request.HasField("analysis") else None,
        design=design and msgspec.json.encode(design).decode(),
        name=name,
    )
    plan = replan(session, name, design) if design else []
    if (
        design
        and old.design
        and design.size > old.design.size > 0
        and session.rows("FROM runs WHERE experiment = $name LIMIT 1", name=name)
    ):
        session.insert(
            "history", [(name, time.time(), "plan", f"from {old.design.size:,} to {design.size:,} runs", None)]
        )
    for solver in request.solvers:
        limits.check_name("solver", solver.name)
        limits.check_name("version", solver.version)
    now, rest = time.time(), (plan[-1].position if plan else 0, _STOPPING.get(request.stopping, ""))
    # Of several versions of one solver, the last is the latest.
    rows = [
        (name, solver.name, solver.version, hide_tokens(solver.params) or None, now + 1e-6 * place, *rest)
        for place, solver in enumerate(request.solvers)
    ]
    session.insert("declarations", rows)
    return _missing(session, request, plan, design.seed) if design else pb.DeclareResponse()


def declare_for_import(session: Session, last: pb.ImportRequest, token: str) -> bool:
    """A new experiment gets the import's defaults. True if the same sources have been imported before."""
    request, name = last.commit, last.commit.experiment
    if last.once and not last.sources:
        raise InputError("`once` needs `sources`, or every later import would be taken for this one")
    if session.rows("FROM experiments WHERE experiment = $name", name=name):
        for field in ("analysis", "objective", "sense"):
            request.ClearField(field)
    declare(session, request)
    seen = session.rows("FROM history WHERE experiment = $name AND detail = $sources", name=name, sources=last.sources)
    session.insert("history", [] if seen else [(name, time.time(), "import", last.sources[:64], token)])
    return bool(seen)


def _design(given: pb.Design, old: Design | None) -> Design:
    seed = given.seed if given.HasField("seed") else old.seed if old else 1
    fixed = dict(given.fixed) | {"design.seed": str(seed)}
    return Design(seed, list(dict.fromkeys(given.pool)), given.generated, given.runs, given.repeats, fixed)


def redesign(name: str, old: Design | None, new: Design) -> Design:
    """The design to store, if `new` may follow `old`."""
    fixed = new.fixed
    if new.size > limits.POSITIONS:
        raise InputError(f"the design has {new.size:,} runs for each solver, and the limit is {limits.POSITIONS:,}")
    for member in new.pool:
        limits.check_name("instance", member)
    if old and old.size and not new.size:
        if set(new.pool) != set(old.pool):
            raise ConflictError(f"the instances of {name!r} come from its experiment file, so change them there")
        new = msgspec.structs.replace(old)
    if old:
        for key, value in fixed.items():
            if old.fixed.get(key, value) != value:
                raise ConflictError(
                    f"{key} of the experiment {name!r} has changed from {old.fixed[key]} to {value}, so new runs "
                    "would not compare with the stored ones; restore it, or use a new name (--set name=NEW)"
                )
        new.fixed = old.fixed | fixed
    return new


def replan(session: Session, name: str, design: Design) -> list[Position]:
    plan, new = stream.planned(design, dealt(session, name))
    session.insert("stream", [(name, *position, True) for position in new])
    session.rows(
        "UPDATE stream SET planned = NOT planned WHERE experiment = $name AND planned != (position IN (FROM plan))",
        plan=listed((position.position for position in plan), "int64"),
        name=name,
    )
    return plan


def _missing(session: Session, request: pb.DeclareRequest, plan: list[Position], seed: int) -> pb.DeclareResponse:
    made = session.rows(
        f"""SELECT solver, version, position, status IN ('crashed', 'invalid') FROM {JUDGED_RUNS}
        WHERE position IS NOT NULL AND counted""",
        name=request.experiment,
    )
    failed = {row[:3]: row[3] for row in made}
    solvers = [(solver.name, solver.version) for solver in request.solvers]
    response = pb.DeclareResponse()
    for position, member, instance, repeat in plan:
        outcomes = [failed.get((*solver, position)) for solver in solvers]
        response.done += len(solvers) - outcomes.count(None)
        response.failed += outcomes.count(True)
        if None in outcomes:
            response.missing.add(
                position=position,
                member=member,
                instance=instance,
                repeat=repeat,
                seed=seed_for(seed, instance, repeat),
                solvers=[index for index, outcome in enumerate(outcomes) if outcome is None],
            )
    return response
