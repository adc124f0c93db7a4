"""An instance, with what is known about it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from incumbent_proto import pb
from incumbent_proto.messages import Sense, to_float, to_scalars, to_sense
from incumbent_proto.text import storable


@dataclass(frozen=True)
class Instance:
    data: Any = None
    """What a Python solver receives."""
    _: KW_ONLY
    features: Mapping[str, Any] = field(default_factory=dict)
    best_known: float | None = None
    sense: Sense | None = None
    """Only where it differs from the experiment's."""
    name: str = ""
    """Only where nothing else names it: in a file that holds several, or in `bench.experiment(instances=…)`."""

    def message(self, checksum: str = "") -> pb.Instance:
        """What a store is told about the instance, which leaves out its data."""
        return pb.Instance(
            name=storable(self.name),
            sense=to_sense(self.sense),
            best_known=None if self.best_known is None else to_float(self.best_known),
            features=to_scalars(self.features),
            checksum=checksum,
        )
