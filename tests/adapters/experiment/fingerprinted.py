"""Prints the fingerprints of many kinds of value, as JSON.

`fingerprints-0.1.0.json` is what it prints under release 0.1.0. Only functions of libraries are among the values, since
the fingerprint of one's own function holds its bytecode, which differs between versions of Python.
"""

import json
import math
from functools import partial
from pathlib import Path

import incumbent
import incumbent_adapters
from incumbent_adapters.problems.bbob import Function
from incumbent_adapters.problems.cvrp import Cvrp
from incumbent_adapters.problems.jobshop import JobShop, JobShopProblem
from incumbent_adapters.problems.maxsat import Formula, MaxSatProblem
from incumbent_adapters.problems.minizinc import Model
from incumbent_adapters.problems.mip import Mip
from incumbent_adapters.problems.tsp import Tsp

NAMES = {
    incumbent: "AccessError Answer Bench Budget BudgetSpent ConflictError DeliveryError Error Experiment InputError "
    "Instance NotFoundError RefusedError Run UnavailableError connect",
    incumbent_adapters: "CommandSolver Format Problem Progress PythonSolver Reading Result Solver",
}
VALUES = {name: getattr(package, name) for package, names in NAMES.items() for name in names.split()} | {
    "a method": incumbent.Run.report,
    "a budget": incumbent.Budget(1.5, 100),
    "an instance": incumbent.Instance([1, 2], features={"size": 2}),
    "a line's progress": incumbent_adapters.Progress(12.0),
    "a partial": partial(incumbent.Budget, seconds=2),
    "a library's function": math.sqrt,
    "scalars": [None, True, 1, 2.5, "é"],
    "containers": {"a": (1, 2), "b": frozenset({3, 1, 2}), "c": [[], {}]},
    "a job shop": JobShop([[(0, 3), (1, 2)]], 2),
    "a generated job shop": JobShopProblem().generate(7, 3, 2).data,
    "a formula": Formula(2, [[1]], [(3, [-2])]),
    "a generated formula": MaxSatProblem().generate(7, 5, 4).data,
    "a tour": Tsp(2, "EUC_2D", [[0, 0], [3, 4]]),
    "routes": Cvrp(2, "EUC_2D", [[0, 0], [3, 4]], [0, 1], 5),
    "a function of BBOB": Function(1, 2, 3),
    "a MIP": Mip("Minimize\n obj: x\nEnd\n"),
    "a model": Model((Path("no-such-model.mzn"),), "min"),
}

if __name__ == "__main__":
    from incumbent_adapters.fingerprints import digest

    from incumbent.experiment import params_text

    print(json.dumps({name: [digest(value), params_text({"p": value})] for name, value in VALUES.items()}, indent=1))
