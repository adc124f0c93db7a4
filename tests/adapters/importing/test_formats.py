import io
import shutil
import tarfile
import warnings
import zipfile

import numpy as np
import pytest
from pytest import approx

import incumbent
from support import by, column, corpus, only

INFO = (
    "funcId = 1, DIM = 2, Precision = 1.000e-08, algId = 'mine'\n% a comment\ndata_f1\\f1.dat, 1:50|1.0e-01, "
    "2:9|-1e-9\n"
)
DAT = "% header\n1 +9.0e+00 +9.0e+00 1 1\n7 +2.0e+00 +2.0e+00 1 1\n% header\n9 +1.0e-09 +1.0e-09 1 1\n"
TDAT = "% header\n50 +5.0e+00 +1.0e-01 1 1\n% header\n9 +1.0e-09 +1.0e-09 1 1\n"
LOG = """BEGIN_PROGRESS\nfes;timeMS;f\n1;0;9\n5;20;4\nEND_PROGRESS
BEGIN_STATE\ntotalFEs: 80\ntotalTimeMillis: 101\nbestF: 4
lastImprovementFE: 5\nlastImprovementTimeMillis: 20\nEND_STATE\nBEGIN_SETUP\np.maxTimeMillis: 100
p.randSeed: 18446744073709551615\na.name: hill_climb\ny.inst.jobs: 3\nEND_SETUP\n"""
ARFF = "@RELATION r\n" + "".join(
    f"@ATTRIBUTE {name} X\n" for name in ("instance_id", "repetition", "algorithm", "t", "runstatus")
)
ABOUT = "performance_measures: [t]\nmaximize: [false]\nperformance_type: [runtime]\nalgorithm_cutoff_time: 10\n"
COCO = {"a/f1.info": INFO, "a/data_f1/f1.dat": DAT, "a/data_f1/f1.tdat": TDAT}


@pytest.fixture
def load(bench, name):
    def load(*paths, **options):
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            exp = bench.import_results(paths, name, **options)
        load.notes = " ".join(str(each.message) for each in said)
        return exp

    return load


@pytest.fixture
def folder(project):
    def folder(files):
        for name, text in files.items():
            project.write(f"results/{name}", text)
        return project.folder / "results"

    return folder


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_coco_data_from_a_folder_or_a_packed_file(load, folder, packing):
    path = folder(COCO | {"a/data_f1/stray.dat": DAT})
    exp = load(shutil.make_archive(path, packing, path) if packing else path)
    assert [(row["instance"], row["evaluations"], row["objective"]) for row in exp.events().rows] == [
        *(("f1-d2-i1", *event) for event in ((1, 9), (7, 2), (50, 0.1))),
        ("f1-d2-i2", 9, 1e-9),
    ]
    assert only(exp.summary())["geomean"] == approx((0.1 * 1e-8) ** 0.5)
    assert "stray.dat" in load.notes


def test_moptipy_logs_and_aslib_scenarios(load, folder, bench, name):
    row = only(load(folder({"m/hill_climb_la_1_0xff.txt": LOG, "m/hill_climb_la_1_0x1.txt": ""})).runs(where="jobs=3"))
    assert [row[key] for key in ("solver", "instance", "seed", "budget_seconds", "evaluations")] == [
        "hill_climb",
        "la_1",
        2**64 - 1,
        0.1,
        80,
    ]
    path = folder(
        {"s/description.txt": ABOUT, "s/algorithm_runs.arff": ARFF + "@DATA\n'i,1',1,a,4,ok\nj,1,a,100,timeout\n"}
    )
    assert column(bench.import_results(path / "s", name + "s").sample(), "value") == [4, 100]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (COCO | {"a/data_f1/f1.dat": DAT[:-14]}, "f1.dat .* in line 5"),
        (COCO | {"a/data_f1/f1.dat": DAT.replace("7 +2.0e+00 +2", "7 +2.0e+00 x")}, "in line 3"),
        (COCO | {"a/f1.info": INFO.strip() + ", 3:1|1\n"}, "fewer runs than line 3 lists"),
        (COCO | {"a/f1.info": INFO.replace("data_f1", "..")}, "outside its folder"),
        (COCO | {"b/f1.info": "This is Info file ./gcc.info\n"}, "b/f1.info: line 1 is not from COCO"),
        (COCO | {"a/f1.info": "suite = 'bbob-biobj', " + INFO}, "multi-objective"),
        (
            COCO | {name.replace("a/", "b/", 1): text.replace("7 ", "8 ") for name, text in COCO.items()},
            "two different runs of 'mine'",
        ),
        ({"x_i_0x1.txt": LOG[:40], "y.md": ""}, "cut short in line 4"),
        ({"IOHprofiler_f1.json": '{\n"version', "y.md": ""}, "line 2"),
        ({"description.txt": ABOUT, "algorithm_runs.arff": ARFF + "i,1,a,4,o"}, "line 7"),
        ({"a.md": "", "b.md": ""}, "no results in a known format"),
    ],
)
def test_a_truncated_or_foreign_file_is_named_and_nothing_is_imported(load, folder, bench, name, files, message):
    with pytest.raises(incumbent.InputError, match=message):
        load(folder(files))
    assert name not in by(bench.status(), "experiment")


def test_a_packed_file_cannot_escape_or_grow_without_bound(load, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a.dat", bytes(70 << 20))
    with tarfile.open(tmp_path / "escape.tar", "w") as packed:
        packed.addfile(tarfile.TarInfo("../escaped"), io.BytesIO())
    for file, message in (("bomb.zip", "over 200 times"), ("escape.tar", "outside it")):
        with pytest.raises(incumbent.InputError, match=f"{file}.*{message}"):
            load(tmp_path / file)


@pytest.mark.parametrize(
    ("path", "sense", "solvers", "runs"),
    [
        ("iohprofiler/json_bbob", "min", 2, 60),
        ("iohprofiler/json_pbo", "max", 3, 840),
        ("iohprofiler/json_split_folders", "min", 2, 25),
        ("iohprofiler/info_pbo", "max", 2, 400),
        ("iohprofiler/info_parameters", "max", 1, 10),
        ("iohprofiler/info_quoted", "max", 3, 120),
        ("coco/old/DIRECT", "min", 1, 120),
        ("coco/old/BrentSTEPqi", "min", 1, 287),
        ("coco/old/LHD-2xDefault-MATSuMoTo", "min", 1, 150),
        ("coco/new", "min", 3, 375),
        ("moptipy", "min", 3, 207),
        ("aslib/MIP-2016", "min", 5, 1090),
    ],
)
def test_real_data_sets_have_their_run_counts(load, path, sense, solvers, runs):
    for _ in range(2):
        exp = load(corpus(f"results/{path}"))
    status = exp.status()
    assert (status.method["sense"], len(status.rows), len(exp.sample().rows), len(exp.runs().rows)) == (
        sense,
        solvers,
        runs,
        runs,
    )


def test_the_quirks_of_real_data_sets(load, bench, name):
    with pytest.raises(incumbent.InputError, match="multi-objective"):
        load(corpus("results/iohprofiler/json_biobjective"))
    for each in ("old/BrentSTEPqi", "new/PSO1", "new/PSO2"):
        exp = load(corpus(f"results/coco/{each}"))
        assert "PSO" in each or ("No index names 4" in load.notes and load.notes.count("aborted") == 2)
    assert list(by(exp.status())) == ["BrentSTEPqi", "PSO1", "PSO2"]
    quoted = bench.import_results(corpus("results/iohprofiler/info_quoted"), name + "q")
    assert max(column(quoted.runs(), "evaluations")) == 100_001


def test_moptipys_published_table(load):
    published = {
        "abz8": {"rs": (951, 981.6, 14.54), "hc_swap2": (773, 813.5, 27.03), "rls_swap2": (682, 692.3, 8.87)},
        "la38": {"rs": (1598, 1652.7, 20.90), "hc_swap2": (1347, 1470.2, 78.64), "rls_swap2": (1216, 1261.5, 30.72)},
        "orb06": {"rs": (1209, 1272.9, 20.44), "hc_swap2": (1118, 1213.4, 57.58), "rls_swap2": (1019, 1050.3, 27.55)},
    }
    for row in load(corpus("results/moptipy")).summary(per_instance=True, normalize="none").rows:
        assert (row["min"], round(row["mean"], 1), round(row["sd"], 2)) == published[row["instance"]][row["solver"]]


@pytest.mark.parametrize(
    ("scenario", "best", "mean", "virtual"),
    [
        ("MIP-2016", "Gurobi", 3007.93, approx(281.52, abs=0.005)),
        ("SAT11-HAND", "SAT09referencesolverclasp_1.2.0-SAT09-32", 25589.27, approx(13360.66, abs=0.005)),
        ("CSP-Minizinc-Obj-2016", "LCG-Glucose-free", 0.28257, approx(0.16, abs=0.005)),
    ],
)
def test_aslibs_single_and_virtual_best(load, scenario, best, mean, virtual):
    method = load(corpus(f"results/aslib/{scenario}")).rank(test="mean-rank").method
    assert (method["single_best"], method["single_best_mean"], method["virtual_best_mean"]) == (
        best,
        approx(mean, rel=2e-5),
        virtual,
    )


def inspected(path):
    import iohinspector

    manager = iohinspector.DataManager()
    manager.add_folder(str(path))
    return manager.load(monotonic=True, include_meta_data=True)


def test_data_from_ioh_agrees_with_iohinspector_which_also_reads_our_export(load, tmp_path):
    import ioh
    from iohinspector import metrics

    logger, rng = (
        ioh.logger.Analyzer(root=str(tmp_path), folder_name="data", algorithm_name="random"),
        np.random.default_rng(1),
    )
    problem = ioh.get_problem(1, 1, 2)
    problem.attach_logger(logger)
    for _ in range(12):
        problem(rng.uniform(-5, 5, (200, 2)))
        problem.reset()
    logger.close()
    exp = load(tmp_path / "data")
    exp.export(tmp_path / "ours", "iohprofiler")
    for data in (inspected(tmp_path / "data"), inspected(tmp_path / "ours")):
        for row in metrics.aggregate_convergence(data, return_as_pandas=False).to_dicts()[::7]:
            ours = only(exp.summary(at=f"{row['evaluations']}evals"))
            assert (ours["mean"], ours["median"]) == approx((row["mean"], row["median"]))
        rows = metrics.aggregate_running_time(data, eval_max=200, return_as_pandas=False).to_dicts()
        assert any(0 < row["success_ratio"] < 1 for row in rows)
        for row in rows[3::7]:
            assert only(exp.summary(target=row["raw_y"], tolerance=0))["ert"] == approx(row["ERT"])


def test_a_trace_that_falls_short_of_its_index_is_refused(load, folder):
    with pytest.raises(incumbent.InputError, match="cut short"):
        load(folder({"a/f1.info": INFO, "a/data_f1/f1.dat": DAT.replace("9 +1.0e-09 +1.0e-09", "2 +3.0e+00 +3.0e+00")}))


@pytest.mark.parametrize(("second", "index", "pooled"), [("a-1", "f1", True), ("b-20", "f1", False), ("b", "x", False)])
def test_only_a_folder_that_continues_another_is_pooled(load, folder, second, index, pooled):
    other = {
        name.replace("a/", f"{second}/", 1).replace("f1.info", f"{index}.info"): text for name, text in COCO.items()
    }
    results = folder(COCO | other | {f"{second}/data_f1/f1.dat": DAT.replace("7 +2", "8 +2")})
    if pooled:
        assert len(load(results).runs().rows) == 4
    else:
        with pytest.raises(incumbent.InputError, match="two different runs"):
            load(results)


def test_linked_folders_are_entered_once_and_bbob_survives_an_export(bench, name, load, folder, tmp_path):
    (outer := tmp_path / "outer").mkdir()
    (outer / "10:00").symlink_to(folder(COCO))
    (outer / "loop").symlink_to(outer)
    (exp := load(outer)).export(tmp_path / "out", format="iohprofiler")
    again = bench.import_results(tmp_path / "out", f"{name}-again")
    assert column(again.sample(), "instance") == ["f1-d2-i1", "f1-d2-i2"]
    assert again.summary(target="+1").rows == exp.summary(target="+1").rows
    exp.export(outer / "archive")
    with pytest.raises(incumbent.InputError, match="without other results"):
        load(outer)
