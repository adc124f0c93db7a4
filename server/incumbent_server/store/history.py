"""What was done to an experiment, other than adding runs."""

import time
from typing import Literal

from incumbent_server.store.database import Session


def add(
    session: Session, experiment: str, kind: Literal["plan", "import", "delete"], detail: str, token: str | None = None
) -> None:
    entry = {"experiment": experiment, "time": time.time(), "kind": kind, "detail": detail, "token": token}
    session.add("history", [entry])
