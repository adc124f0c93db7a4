"""Brings an instance from the supervisor, which has read or generated it, to the process that solves it."""

import io
import pickle
import sys
from contextlib import suppress
from types import FunctionType
from typing import Any

import cloudpickle

from incumbent_adapters.experiment.pool import LoadedInstance, Member, Pool
from incumbent_adapters.experiment.sources import is_local
from incumbent_adapters.plugins import Plugins
from incumbent_adapters.running.parent.orders import Shipment


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the installed modules that a pickle needs, so that a parent can import them once for all its runs."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.libraries: set[str] = set()

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, type | FunctionType):
            file = getattr(sys.modules.get(value.__module__), "__file__", None)
            if file and value.__module__ != "__main__" and not is_local(value.__module__, file):
                self.libraries.add(value.__module__)
        return super().reducer_override(value)


def pack(loaded: LoadedInstance, member: Member, pickled_spec: bytes) -> Shipment:
    file = io.BytesIO()
    packer = _Packer(file)
    pickled = None
    with suppress(Exception):
        packer.dump(loaded.instance.data)
        pickled = file.getvalue()
    return Shipment(pickled, frozenset(packer.libraries), pickled_spec, member, loaded.instance.name)


def unpack(shipment: Shipment) -> Any:
    """Return the instance's data. What does not survive pickling, such as an open connection, is made again here."""
    if shipment.pickled is not None:
        with suppress(Exception):
            return pickle.loads(shipment.pickled)
    pool = Pool(pickle.loads(shipment.pickled_spec), Plugins())
    return pool.load(shipment.member, shipment.name).instance.data
