"""The statuses of a run, by the names that users see and the numbers that the protocol sends."""

from typing import Literal, get_args

from incumbent_proto import pb

Status = Literal["finished", "optimal", "infeasible", "unbounded", "crashed", "invalid", "running", "interrupted"]

STATUSES: tuple[Status, ...] = get_args(Status)
PROOFS: tuple[Status, ...] = ("optimal", "infeasible", "unbounded")
"""The statuses by which a solver claims to have proved something."""
RUNNING: Status = "running"
"""The status of an attempt whose end has not arrived. Only a store gives it, so the protocol has no number for it."""
INCOMPLETE: tuple[Status, ...] = (RUNNING, "interrupted")
"""An attempt with one of these statuses has not run its course, so it is no result."""
UNREAD = "could not read "
"""How the reason of a run starts if some of what its solver reported is missing from it."""

STATUS_NUMBERS: dict[str, pb.RunStatus] = {
    name: getattr(pb, f"RUN_STATUS_{name.upper()}") for name in STATUSES if name != RUNNING
}
STATUS_NAMES: dict[int, str] = {number: name for name, number in STATUS_NUMBERS.items()}
# An end record that states no status is that of a finished run.
STATUS_NAMES[pb.RUN_STATUS_UNSPECIFIED] = "finished"
