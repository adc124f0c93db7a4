"""An experiment that is declared and filled through the protocol, as a runner does it."""

import itertools
import math

from incumbent_proto import pb
from incumbent_proto.events import EVENT
from incumbent_proto.statuses import STATUS_NUMBERS

PROTECTED = {"warm_up": True, "pin": True}
_numbers = itertools.count(1)


def losing(seconds, wall=10):
    """The end of an attempt that was disturbed."""
    return {"wall_seconds": wall, "lost_seconds": seconds, "disturbed": True}


class Planned:
    def __init__(self, bench, name, solvers="ab", instances=1, fixed=None, **analysis):
        self.bench, self.name = bench, name
        self.request = pb.DeclareRequest(
            experiment=name,
            sense=pb.SENSE_MIN,
            solvers=[{"name": solver, "version": "1"} for solver in solvers],
            design={"pool": [f"i{k:02}" for k in range(instances)], "repeats": 1, "fixed": fixed},
            analysis={"measure": analysis},
        )
        self.places = {place.position: place for place in self.declare().missing}
        self.exp = bench.experiment(name)

    def declare(self, protections=PROTECTED, **fields):
        request = pb.DeclareRequest(protections=protections, **fields)
        request.MergeFrom(self.request)
        (response,) = self.bench.channel.call("Declare", request)
        return response

    def attempt(self, solver="a", position=1, events=((1, 10, 5),), status="finished", **fields):
        """Events are seconds, evaluations and objective. An attempt starts after all that were made before it."""
        number, place = next(_numbers), self.places[position]
        fields = {"budget_seconds": 10, "seconds": 10, "started": number} | fields
        start = {name: fields.pop(name) for name in list(fields) if name in pb.Start.DESCRIPTOR.fields_by_name}
        return pb.RunReport(
            run=f"timed{number:06}",
            start=pb.Start(
                experiment=self.name,
                solver={"name": solver, "version": "1"},
                instance={"name": place.instance},
                position=position,
                repeat=place.repeat,
                seed=place.seed,
                **start,
            ),
            events=b"".join(EVENT.pack(*event, math.nan) for event in events),
            end=pb.End(status=STATUS_NUMBERS[status], events=len(events), **fields),
        )

    def refusals(self, *reports):
        (response,) = self.bench.channel.call("Record", pb.RecordRequest(reports=reports))
        return [refusal.text for refusal in response.refusals]

    def store(self, *reports):
        assert self.refusals(*reports) == []

    def add(self, *arguments, **fields):
        self.store(self.attempt(*arguments, **fields))
