"""Seeded fuzzing of the requests and of every parser. Each attempt must work, or end in a clear error."""

import math
import random
import re
import warnings
from contextlib import suppress

import grpc
import pytest

import incumbent
from incumbent.asking.queries import Import
from incumbent_adapters import Reading
from incumbent_adapters.experiment import spec
from incumbent_adapters.importing.formats import aslib, info, iohprofiler, moptipy, table
from incumbent_adapters.plugins import Plugins
from incumbent_adapters.solvers.command import Command
from incumbent_proto import pb
from incumbent_proto.amounts import parse_amount, parse_target
from incumbent_proto.events import EVENT
from incumbent_proto.messages import SERVICE
from support import ROOT, trace

WORDS = {
    "experiment": ["e"],
    "at": ["0s", "0.5s", "3evals", "50%", "0%", "1e9s"],
    "target": ["0", "5", "1%", "+1", "optimal", "-1e308"],
    "normalize": ["best", "gap", "none", "a", "c"],
    "cuts": ["1", "3", "0s", "0.1s,1s", "50%"],
    "targets": ["coco", "1%", "0,5"],
    **dict.fromkeys(("solvers", "a", "b", "baseline"), ("a", "b", "c", "a,b", "a@1")),
    **dict.fromkeys(("by", "unit", "feature"), ("n", "kind", "version", "instance", "solver")),
    **dict.fromkeys(("margin", "precision", "difference"), ("1%", "2", "1e-300", "1e300%")),
    "where": ["n>0", "kind=x", "instance=i1", "n=9"],
    "area": ["primal", "aocc"],
    "clock": ["seconds", "evaluations"],
    "statistic": ["geomean", "mean", "median", "iqm"],
    "scope": ["suite"],
    "effect": ["ratio", "superiority", "difference"],
    "test": ["bootstrap", "sign", "wilcoxon", "mann-whitney", "fisher", "welch", "mean-rank"],
    "alternative": ["better", "worse"],
    "require": ["better", "no-regression", "not-worse"],
    "kind": ["ert", "ecdf", "attainment", "profile", "cactus", "scaling"],
    "columns": ["gap", "best,sd"],
}
ODD = ["", " ", "'", "\0", "-1", "nan", "1e999", "%", "@", "é" * 2000]


def scrambled(message, rng, share, depth=0):
    for field in message.DESCRIPTOR.fields:
        if field.message_type and field.message_type.GetOptions().map_entry:
            continue
        if field.message_type and depth < 4:
            value = getattr(message, field.name)
            for each in [value.add() for _ in range(rng.randrange(3))] if field.is_repeated else [value]:
                scrambled(each, rng, share, depth + 1)
        elif not field.message_type and (field.name == "experiment" or rng.random() < share):
            value = {
                field.TYPE_STRING: lambda: rng.choice(
                    ODD if rng.random() < 0.07 else WORDS.get(field.name, ["a", "i1"])
                ),
                field.TYPE_DOUBLE: lambda: rng.choice([0.01, 0.01, 1, 3, 0, -1, 1e308, math.inf, math.nan]),
                field.TYPE_BYTES: lambda: EVENT.pack(*rng.choices([0, 1, -1, 1e308, math.inf, math.nan], k=4))[
                    : rng.choice([32, 32, 7])
                ],
                field.TYPE_BOOL: lambda: True,
                field.TYPE_ENUM: lambda: rng.choice([0, 1, 2, 2, 3, 5, 6, 7, 99]),
                field.TYPE_UINT64: lambda: rng.choice([0, 1, 2, 100, 2**64 - 1]),
            }.get(field.type, lambda: 1)()
            getattr(message, field.name).append(value) if field.is_repeated else setattr(message, field.name, value)
    return message


@pytest.mark.parametrize("seed", range(4))
def test_requests(own_store, seed):
    rng = random.Random(seed)
    with incumbent.connect(own_store) as bench:
        exp = bench.experiment("e", sense=["min", "max"][seed % 2], instances=["i0"])
        values = [[1, 2.5, 3, 7, 9], [None, 0, -3, 4, 4, 1e300]][seed // 2]
        for solver, k in ((solver, k) for solver in "abc" for k in range(7) for _ in range(1 + (solver == "a"))):
            events = [(t, rng.choice(values)) for t in sorted(rng.sample([0, 0.1, 0.4, 1], 2))]
            trace(exp, solver, f"i{k}", events, budget="1s", version="1", features={"n": k % 3, "kind": "xy"[k % 2]})
        bench.flush()
        methods = [method for method in SERVICE.methods if method.name not in ("Delete", "Report")]
        reading = [method for method in methods if method.server_streaming and not method.client_streaming]
        for method in [*rng.choices(reading, k=450), *rng.choices(methods, k=150)]:
            request = scrambled(getattr(pb, method.input_type.name)(), rng, 0.12 if method in reading else 0.5)
            try:
                bench.channel.call(method.name, request)
            except incumbent.Error as error:
                assert type(error) is not incumbent.Error, f"{method.name} {request}: {error}"

        address = bench.channel.folder.read_address()
        with grpc.insecure_channel(f"127.0.0.1:{address.port}", [("grpc.enable_http_proxy", 0)]) as channel:
            for method in SERVICE.methods:
                call = channel.unary_stream(f"/{SERVICE.full_name}/{method.name}")
                with pytest.raises(grpc.RpcError, match="the request is no"):
                    list(call(b"\xff" + rng.randbytes(9), 9, [("authorization", f"Bearer {address.token}")]))
        assert exp.status().rows


def mutations(text, count=150):
    rng, pieces = random.Random(text), re.findall(r"\w+|\W", text)
    for _ in range(count):
        changed = pieces.copy()
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(changed))
            changed[place] = rng.choice(
                ["", "\n", "-", "0", "1e999", "nan", "99999999999", '"', "\0", ",", rng.choice(pieces)]
            )
        yield "".join(changed[: rng.choice([None, None, None, place])])


@pytest.mark.parametrize(
    ("problem", "name", "params"),
    [
        ("jobshop", "a", {"jobs": 2, "machines": 2}),
        ("tsp", "a.tsp", {"cities": 3}),
        ("cvrp", "a.vrp", {"clients": 2}),
        ("maxsat", "a.wcnf", {"variables": 3, "clauses": 3}),
    ],
)
def test_instance_readers(tmp_path, problem, name, params):
    reader = Plugins().find("problems", problem)()
    for text in mutations(reader.write(reader.generate(1, **params).data)[1], 400):
        (tmp_path / name).write_text(text)
        try:
            reader.read(tmp_path / name)
        except ValueError as error:
            assert not re.search("unpack|invalid literal|cannot convert|empty sequence", str(error)), text


INDEX = """{"function_id": 1, "function_name": "Sphere", "maximization": false, "algorithm": {"name": "a"},
"attributes": ["raw_y"], "scenarios": [{"dimension": 2, "path": "f.dat",
"runs": [{"instance": 1, "evals": 9, "best": {"evals": 5, "y": 2.0}}]}]}"""
RESULTS = [
    (
        table.TableFormat,
        {"a.csv": "solver,instance,seed,evals,objective,status\na,i,1,5,2.5,ok\na,i,1,9,1,ok\nb,i,1,3,4,ok\n"},
    ),
    (iohprofiler.IohProfiler, {"IOHprofiler_f1.json": INDEX, "f.dat": "evaluations raw_y\n1 3.0\n5 2.0\n9 4.0\n"}),
    (
        info.Info,
        {
            "a.info": "funcId = 1, DIM = 2, Precision = 1, algId = 'a'\n%\nf.dat, 1:9|0\n",
            "f.dat": "% h\n1 3 3\n9 2 2\n",
        },
    ),
    (
        moptipy.Moptipy,
        {
            "a_i_0x1.txt": """BEGIN_PROGRESS\nfes;timeMS;f\n1;0;9\nEND_PROGRESS\nBEGIN_STATE\ntotalFEs: 8
                totalTimeMillis: 1\nbestF: 9\nlastImprovementFE: 1\nlastImprovementTimeMillis: 0\nEND_STATE
                BEGIN_SETUP\np.randSeed: 1\na.name: a\nEND_SETUP\n"""
        },
    ),
    (
        aslib.Aslib,
        {
            "algorithm_runs.arff": "".join(
                f"@ATTRIBUTE {n} X\n" for n in ("instance_id", "repetition", "algorithm", "t", "runstatus")
            )
            + "i,1,a,4,ok\n",
            "description.txt": (
                "performance_measures: [t]\nmaximize: [false]\nperformance_type: [runtime]\nalgorithm_cutoff_time: 9\n"
            ),
        },
    ),
]


@pytest.mark.parametrize(("format", "files"), RESULTS, ids=lambda each: getattr(each, "name", ""))
def test_result_readers(bench, name, tmp_path, format, files):
    def write(changes):
        for file, text in (files | changes).items():
            (tmp_path / file).write_text(text)

    write({})
    assert list(format().read(tmp_path / next(iter(files)), Reading(Import(), "min")))
    for number, (file, text) in enumerate(
        (file, text) for file in files for text in mutations(files[file], 100 // len(files))
    ):
        write({file: text})
        with suppress(incumbent.InputError), warnings.catch_warnings(action="ignore", category=UserWarning):
            bench.import_results(tmp_path / next(iter(files)), f"{name}-{number}", sense="min").delete()


def test_experiment_files_amounts_and_solver_output(tmp_path):
    for text in mutations(re.sub("#.*", "", (ROOT / "examples/black-box/experiment.toml").read_text()), 500):
        (tmp_path / "e.toml").write_text(text)
        with suppress(incumbent.InputError):
            spec.load(tmp_path / "e.toml")
    for text in (text for start in ("2.5e1 s", "+1_0e-8", "50 %") for text in mutations(start)):
        for parse in (parse_amount, parse_target):
            with suppress(incumbent.InputError):
                parse(text)
    command = Command(spec.SolverTable(command="x"))
    for text in mutations(
        '{"objective": 1, "evaluations": 5, "bound": "0", "status": "optimal", "solution": [1]}', 500
    ):
        with suppress(ValueError):
            command.parse(text)
