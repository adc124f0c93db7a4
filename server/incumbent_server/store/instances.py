"""What is stored about instances, and what may change about them."""

import json
import math
from collections.abc import Iterable
from typing import NamedTuple

from incumbent_proto import limits, pb
from incumbent_proto.errors import ConflictError, InputError
from incumbent_proto.messages import SIGNS, from_scalars
from incumbent_proto.text import hide_tokens
from incumbent_server.store.database import Session, listed


class _Row(NamedTuple):
    sign: int
    best_known: float | None
    features: str | None
    checksum: str | None


class InstanceEdits:
    """Changes to some instances of one experiment, to be saved together."""

    def __init__(self, session: Session, experiment: str, sign: int, names: Iterable[str]) -> None:
        self._session, self._experiment, self._sign = session, experiment, sign
        self._changed: set[str] = set()
        rows = session.rows(
            "SELECT * EXCLUDE experiment FROM instances WHERE experiment = $experiment AND instance IN (FROM names)",
            experiment=experiment,
            names=listed(names),
        )
        self._rows = {name: _Row(*row) for name, *row in rows}

    def merge(self, instance: pb.Instance, *, replace: bool = False) -> int:
        """Add what the message tells, and return the instance's sign. With `replace`, forget what it leaves out."""
        name, sign, checksum = instance.name, SIGNS.get(instance.sense), instance.checksum
        if (old := self._rows.get(name)) is None:
            limits.check_name("instance", name)
        new = old or _Row(sign or self._sign, None, None, None)
        if sign and sign != new.sign:
            raise ConflictError(f"the sense of the instance {name!r} has changed; use a new experiment name")
        if checksum and checksum != new.checksum:
            if new.checksum:
                raise ConflictError(
                    f"the instance {name!r} has changed since it was stored; "
                    "restore it, rename it, or use a new experiment name"
                )
            new = new._replace(checksum=checksum)
        if replace:
            new = new._replace(best_known=None, features=None)
        if instance.HasField("best_known") and not math.isnan(instance.best_known):
            if math.isinf(instance.best_known):
                raise InputError(f"the best-known value of {name!r} is infinite")
            new = new._replace(best_known=instance.best_known)
        if instance.features:
            features = json.loads(new.features or "{}") | from_scalars(instance.features)
            new = new._replace(features=hide_tokens(json.dumps(features, sort_keys=True)))
        if new != old:
            self._rows[name] = new
            self._changed.add(name)
        return new.sign

    def save(self) -> None:
        if self._changed:
            self._session.rows(
                "DELETE FROM instances WHERE experiment = $experiment AND instance IN (FROM names)",
                experiment=self._experiment,
                names=listed(self._changed),
            )
            self._session.insert("instances", [(self._experiment, name, *self._rows[name]) for name in self._changed])
