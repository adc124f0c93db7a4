import json

import pandas as pd
import polars as pl
import pytest
from pytest import approx

import incumbent
from support import INF, by, column, corpus, only

CLEAN = "solver,instance,objective\na,007,1234.5\na,x y,2\nb,007,0.25\nb,x y,inf\n"
VALUES = [("a", "007", 1234.5), ("a", "x y", 2), ("b", "007", 0.25), ("b", "x y", INF)]


@pytest.fixture
def load(bench, name, tmp_path):
    def load(text, **options):
        (tmp_path / "results.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return bench.import_results(tmp_path / "results.csv", name, **{"sense": "min"} | options)

    return load


def values(exp, **options):
    return [(row["solver"], row["instance"], row["value"]) for row in exp.sample(**options).rows]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " ,  ").replace("x y", '"x y"'),
        CLEAN.replace("\n", "\n\n,,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        "My results, 2027\n\n" + CLEAN,
        "Results by solver,,\n,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("solver,instance,objective", "ALGORITHM,Problem,Best_Objective"),
        CLEAN + "c,007,\n" + CLEAN.splitlines()[0],
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(load, text):
    assert values(load(text)) == VALUES


def test_wide_tables_frames_and_parquet_read_alike(load, bench, name, tmp_path):
    exp = load("Title\n,a,b,c\n007,1234.5,0.25,\nx y,2,inf,\n", wide=True)
    frame = pd.DataFrame(VALUES, columns=["solver", "instance", "objective"])
    frame.to_parquet(tmp_path / "results.parquet")
    bench.import_results(tmp_path / "results.parquet", name)
    for table in (frame, pl.from_pandas(frame), frame.to_dict("list"), frame.to_dict("records")):
        bench.import_table(table, name)
    bench.import_table(frame.pivot(index="instance", columns="solver", values="objective"), name, wide=True)
    assert values(exp) == VALUES


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"sense": None}, "--sense min"),
        (CLEAN + "a,007,3\n", {}, "lines 2 and 6 are both 'a' on '007'"),
        (CLEAN + "\nc,007,fast\n", {}, "line 7 has 'fast' under 'objective'"),
        (CLEAN + "c,007,1,5\n", {}, "line 6 has 4 cells"),
        (CLEAN + ",007,1\n", {}, "line 6 has no solver"),
        (CLEAN.encode() + b"\xe9,007,1\n", {}, "line 6 is not UTF-8"),
        ("solver;instance;objective\na;i;1.234\n", {}, "may or may not be in the thousands"),
        ("solver;instance;objective\na;i;1.5\na;j;1,5\n", {}, "one decimal mark"),
        ("solver,instance,cost,score\na,i,1,2\n", {}, "--column objective=NAME"),
        ("who,instance,objective\na,i,1\n", {}, "--column solver=NAME"),
        ("solver,instance,objective,status\na,i,1,odd\n", {}, "line 2 has 'odd'"),
        ("solver,instance,run,objective\na,i,1,1\na,i,1,2\n", {}, "no trace"),
        ("solver,instance,n,objective\na,i,1,1\nb,i,2,2\n", {"features": "n"}, "line 3 gives 'i' a second value"),
        (CLEAN, {"filter": "solver=z"}, "no row has solver=z"),
        ("", {}, "empty"),
        (CLEAN + "c,007,NaN\n", {}, "--missing failed"),
        ("solver,instance,objective,status\na,i,1,0\n", {}, "0 and 1 need a column named solved"),
        ("solver,instance,time,solved\na,i,1,-1\n", {}, "line 2 has '-1'"),
        ("solver,instance,time,status\na,i,1,done\n", {}, "line 2 has 'done'"),
        ("solver,instance,seed,temp,objective,time\na,i,1,5,10,1\na,i,1,20,12,2\n", {}, "no trace"),
    ],
)
def test_an_ambiguous_table_is_refused_whole(load, bench, name, text, options, message):
    with pytest.raises(incumbent.InputError) as raised:
        load(text, **options)
    assert message in str(raised.value)
    assert name not in by(bench.status(), "experiment")


def test_importing_again_adds_nothing_and_never_pools_other_results(load):
    exp = load(CLEAN)
    assert len(load(CLEAN + "c,007,1\n").runs().rows) == 5
    changed = CLEAN.replace("0.25", "0.5") + "d,007,1\n"
    with pytest.raises(incumbent.ConflictError, match="--append"):
        load(changed)
    assert len(exp.runs().rows) == 5
    assert values(load(changed, version="2"), solvers="b")[0][2] == 0.5
    for _ in range(2):
        assert len(load(changed, append=True, filter="solver=b").runs(solvers="b@unversioned").rows) == 4


def test_rows_form_a_trace_when_they_share_a_run_and_a_clock_increases(load):
    exp = load(
        "alg,f,dim,seed,evals,y\na,1,2,7,50,4\na,1,2,7,10,9\na,1,2,8,5,3\n", column="instance=f+dim", budget="99evals"
    )
    assert values(exp, at="10evals", where="dim=2") == [("a", "1/2", 9), ("a", "1/2", 3)]
    assert [(row["seed"], row["budget_evaluations"]) for row in exp.runs().rows] == [(7, 99), (8, 99)]


@pytest.mark.parametrize(("failed", "expected"), [("drop", [1, 1, INF, INF]), ("keep", [0, 1, 1, INF])])
def test_rows_can_be_runs_and_the_objective_of_a_failure_is_asked_about(load, failed, expected):
    text = "solver,instance,objective,status\na,i,1,ok\na,i,1,Time limit\na,i,0,FAILED\na,i,,memout\n"
    with pytest.raises(incumbent.InputError, match=r"line 4 .* --failed keep"):
        load(text, rows_are_runs=True)
    assert sorted(column(load(text, rows_are_runs=True, failed=failed).sample(), "value")) == expected


def test_a_table_brings_its_budgets(load):
    exp = load("solver,instance,time,solved,time limit\na,i,4,true,10\na,j,3,false,20\n", sense=None)
    assert column(exp.sample(), "value") == [4, 40]


def test_a_delete_or_a_new_name_never_doubles_an_import(bench, name, load, tmp_path):
    load("solver,instance,objective\nc,007,1\n")
    exp = load(CLEAN, append=True)
    exp.delete(solver="c")
    assert len(load(CLEAN, append=True).runs().rows) == 4
    exp.export(tmp_path / "archive")
    bench.import_results(tmp_path / "archive", f"{name}-copy")
    copy = bench.import_results(tmp_path / "results.csv", f"{name}-copy", append=True)
    assert values(copy) == VALUES


def test_a_merge_does_not_undo_a_delete(bench, name, load, tmp_path):
    (exp := load(CLEAN)).export(tmp_path / "old")
    exp.delete(solver="b")
    exp.export(tmp_path / "new")
    exp.delete()
    with pytest.warns(UserWarning, match="brought back"):
        bench.import_results(tmp_path / "old")
    with pytest.raises(incumbent.InputError, match=r"2 run.* deleted before the archive"):
        bench.import_results(tmp_path / "new")


def test_a_table_of_times_measures_the_time_to_a_proof(load):
    exp = load("solver,instance,time,solved\na,i,4,TRUE\na,j,3,false\na,k,11,true\n", sense=None, budget="10s")
    assert column(exp.sample(), "value") == [4, 20, 20]


def test_a_verdict_in_two_commands(project):
    project.write("r.csv", "a,b\n" + "".join(f"{k},{k + 1}\n" for k in range(1, 9)))
    assert (
        "imported 16 runs"
        in project("import", "r.csv", "--experiment", project.name, "--wide", "--sense", "max").stdout
    )
    assert project("compare", project.name).stdout.startswith("b beats a")


def published(bench, name, file, **options):
    return bench.import_results(corpus(f"results/tables/{file}"), name, wide=True, **options)


def test_demsars_figures(bench, name):
    exp = published(bench, name, "demsar_2006_ranks.csv", sense="min")
    names = corpus("results/tables/demsar_2006_ranks.csv").read_text().splitlines()[0].split(",")[1:]
    answer = exp.rank(test="mean-rank", baseline=names[0])
    rows, method = by(answer), answer.method
    assert [rows[each]["mean_rank"] for each in names] == approx([3.143, 2.000, 2.893, 1.964], abs=5e-4)
    assert [rows[each]["p"] for each in names[1:]] == approx([0.019, 0.607, 0.016], abs=0.002)
    found = [method[key] for key in ("statistic_uncorrected", "iman_davenport", "critical_difference", "statistic")]
    assert found == approx([9.28, 3.69, 1.25, 10.228], abs=0.005)
    assert exp.rank(test="mean-rank", alpha=0.1).method["critical_difference"] == approx(1.12, abs=0.005)
    answer = published(bench, name + "-auc", "demsar_2006_auc.csv", sense="max").rank()
    assert [by(answer)[each]["mean_rank"] for each in names] == approx([3.143, 2.000, 2.929, 1.929], abs=5e-4)
    assert answer.method["statistic_uncorrected"] == approx(9.857, abs=5e-4)


def test_garcia_and_herreras_figures(bench, name):
    answer = published(bench, name, "garcia_herrera_2008.csv", sense="max").rank(test="mean-rank")
    assert column(answer, "mean_rank") == approx([2.100, 2.200, 3.117, 3.250, 4.333], abs=5e-4)
    found = [answer.method[key] for key in ("statistic_uncorrected", "p_uncorrected", "iman_davenport", "statistic")]
    assert [*found, by(answer)["Kernel"]["p"]] == approx(
        [39.647, 5.121e-08, 14.309, 39.913, 4.487e-08], rel=2e-4, abs=0
    )
    assert column(answer, "group") == ["a", "a b", "a b", "b c", "c"]


def test_blums_figures(bench, name):
    exp = published(bench, name, "blum_2015.csv", sense="max", features="Size,Radius")
    answer = exp.rank()
    assert [(row["solver"], round(row["mean_rank"], 3)) for row in answer.rows[:2]] == [
        ("FrogCOL", 1.224),
        ("FrogMIS", 2.727),
    ]
    assert answer.method["statistic_uncorrected"] == approx(3011.52, abs=0.005)
    assert len(exp.rank(by="Size").rows) == 3 * 8


def test_the_atari_figures(bench, name):
    scores = {path.stem: json.loads(path.read_text()) for path in corpus("results/tables/atari100k").iterdir()}
    chance, human = scores.pop("RANDOM"), scores.pop("HUMAN")
    rows = [
        {
            "solver": agent,
            "instance": game,
            "run": run,
            "score": (x - chance[game][0]) / (human[game][0] - chance[game][0]),
        }
        for agent, games in scores.items()
        for game, runs in games.items()
        for run, x in enumerate(runs)
    ]
    found = by(bench.import_table(rows, name, sense="max").summary(normalize="none", statistic="iqm"))
    expected = {
        "IRIS": (1.046, 0.289, 0.501),
        "SPR": (0.616, 0.396, 0.337),
        "DrQ(eps)": (0.465, 0.313, 0.280),
        "SimPLe": (0.332, 0.134, 0.130),
    }
    for agent, figures in expected.items():
        assert [found[agent][key] for key in ("mean", "median", "iqm")] == approx(figures, abs=6e-4)
        assert found[agent]["low"] < found[agent]["iqm"] < found[agent]["high"]


def test_qpbenchmarks_shifted_geometric_means(bench, name):
    expected = {
        "piqp": 1.0,
        "qpalm": 3.6,
        "osqp": 12.7,
        "scs": 15.1,
        "highs": 30.7,
        "proxqp": 53.2,  # The published 53.3 counts a run that ended after the limit with its own time.
        "cvxopt": 94.1,
        "clarabel": 163.8,
        "gurobi": 395.5,
    }
    exp = bench.import_results(
        corpus("results/tables/qpbenchmark_maros_meszaros.csv"), name, filter="settings=default", budget="1000s"
    )
    answer = exp.summary(solvers=list(expected), shift=10, par=1)
    assert {row["solver"]: round(row["relative"], 1) for row in answer.rows} == expected
    assert only(exp.summary(solvers="piqp"))["instances"] == 138


def test_what_an_import_now_says_about_instances_is_taken_or_refused(load):
    text = "solver,instance,objective,best_known\na,i,10,%d\n"
    load(text % 1)
    assert values(load(text % 10), normalize="best") == [("a", "i", 1)]
    with pytest.raises(incumbent.ConflictError, match="sense"):
        load(text % 10, sense="max")


def test_versions_in_a_table_are_in_their_natural_order(load):
    exp = load("solver,version,instance,objective\na,9.0,i,9\na,10.0,i,10\na,2.0,i,2\n")
    assert (column(exp.summary(by="version"), "version"), only(exp.sample())["value"]) == (["2.0", "9.0", "10.0"], 10)


def test_appending_neither_doubles_nor_loses_runs(load):
    text = "solver,instance,run,objective\na,i,1,10\na,i,2,%d\n"
    load(text % 12)
    load(text % 12, append=True)
    assert sorted(column(load(text % 30, append=True).sample(), "value")) == [10, 10, 12, 30]


@pytest.mark.filterwarnings("ignore:Each run has one row")
def test_results_that_do_not_count_are_no_solution(load):
    text = "solver,instance,objective,time,status\na,i,1,3600,ok\na,j,1,5,infeasible\na,k,NaN,5,\na,l,1,,timeout\n"
    assert column(load(text, budget="10s", missing="failed").sample(), "value") == [INF, INF, INF, 1]


def test_a_miss_of_unknown_length_gives_no_expected_running_time(load):
    assert only(load("solver,instance,time,status\na,i,1,solved\na,j,,timeout\n", sense=None).summary())["ert"] is None


def test_a_last_row_of_averages_is_no_instance(load):
    with pytest.warns(match="summing up other rows"):
        assert values(load("instance,a\ni,1\nAverage,1\n", wide=True)) == [("a", "i", 1)]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize(
    "rows",
    [
        "p1 sum p2 Mean Std",
        "p1 sum p2 Avg. #_wins",
        "p1 Average sum p2 Geometric_mean(s) Median",
        "p1 Total sum p2 Grand_Total p-value",
        "p1 sum p2 Avg._RPD w/t/l +/=/- Time_(s) Std._dev.",
    ],
)
def test_rows_that_sum_up_a_wide_table_are_no_instances(load, rows):
    exp = load("Instance,A,B\n" + "".join(f"{row.replace('_', ' ')},1,2\n" for row in rows.split()), wide=True)
    assert column(exp.sample(solvers="A"), "instance") == ["p1", "p2", "sum"]


@pytest.mark.filterwarnings("ignore:Left out")
def test_an_unknown_row_below_a_mean_is_ambiguous(load):
    text = "Instance,A,B\np1,1,2\nMean,1,2\nFriedman,1,2\n"
    with pytest.raises(incumbent.InputError, match=r"line 3, 'Mean', sums up others, so line 4"):
        load(text, wide=True)
    assert column(load(text, wide=True, filter="Instance!=Friedman").sample(), "instance") == ["p1", "p1"]


def test_final_results_are_said_to_be_no_traces(load):
    with pytest.warns(UserWarning, match="Each run has one row"):
        load("solver,instance,objective,seconds\na,x,1,2\n")


def test_instances_that_look_like_sums_are_not_dropped(load):
    with pytest.raises(incumbent.InputError, match="may be instances"):
        load("Instance,A\nsort,1\nmin,1\nmax,1\n", wide=True)
    exp = load("Instance,A\nk-means,1\nsum(10),1\ndev,1\n", wide=True)
    assert column(exp.sample(), "instance") == ["dev", "k-means", "sum(10)"]
