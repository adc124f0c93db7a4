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


class _Instance(NamedTuple):
    sign: int
    best_known: float | None
    features: str | None
    checksum: str | None


class InstanceEdits:
    """Changes to some instances of one experiment, to be saved together."""

    def __init__(self, session: Session, experiment: str, sign: int, names: Iterable[str]) -> None:
        self._session = session
        self._experiment = experiment
        self._sign = sign
        self._changed: set[str] = set()
        rows = session.rows(
            f"""SELECT instance, {", ".join(_Instance._fields)} FROM instances
            WHERE experiment = $experiment AND instance IN (FROM names)""",
            experiment=experiment,
            names=listed(names),
        )
        self._rows = {name: _Instance(*row) for name, *row in rows}

    def merge(self, instance: pb.Instance, *, replace: bool = False) -> int:
        """Add what the message tells, and return the instance's sign. With `replace`, forget what it leaves out."""
        name = instance.name
        sign = SIGNS.get(instance.sense)
        checksum = instance.checksum
        old = self._rows.get(name)
        if old is None:
            limits.check_name("instance", name)
        new = old or _Instance(sign=sign or self._sign, best_known=None, features=None, checksum=None)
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
        if not self._changed:
            return
        self._session.changes(self._experiment)
        names = list(self._changed)
        self._session.rows(
            "DELETE FROM instances WHERE experiment = $experiment AND instance IN (FROM names)",
            experiment=self._experiment,
            names=listed(names),
        )
        columns = {field: [getattr(self._rows[name], field) for name in names] for field in _Instance._fields}
        self._session.add_columns(
            "instances", {"experiment": [self._experiment] * len(names), "instance": names, **columns}
        )
