"""Signals, odd names and oversized input: each works, or gets one clear line, and nothing stays behind."""

import gzip
import os
import pty
import resource
import signal
import subprocess
import sys

import pyarrow as pa
import pytest
from pyarrow import parquet

import incumbent
from support import COMMAND, Project, alive, column, only, record, wait_for

SAY = """echo '{"objective": 1}'"""
LATIN = os.fsdecode(b"caf\xe9")


@pytest.fixture
def temporary(project):
    (folder := project.folder / "tmp").mkdir()
    project.environment["TMPDIR"] = str(folder)
    return folder


def test_ctrl_c_says_how_to_go_on(project, temporary):
    project.script("touch began; sleep 99", budget="seconds = 99")
    with project.start("run", "experiment.toml") as runner:
        wait_for((project.folder / "began").exists)
        runner.send_signal(signal.SIGINT)
        assert "the same command goes on" in runner.communicate()[1]
    assert (runner.returncode, list(temporary.iterdir())) == (130, [])


def test_a_caller_with_many_open_files_can_run_solvers(project, bench):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    files = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]
    try:
        assert column(bench.run(project.script(SAY, instances=2)).runs(), "status") == ["finished"] * 2
    finally:
        for file in files:
            os.close(file)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_file_names_that_are_not_utf_8_work(project):
    project.folder /= LATIN
    project.write(f"instances/{LATIN}.txt", "7")
    project.script("""echo "{\\"objective\\": $(cat "$1")}\"""", "{instance}", instances=0)
    project.run()
    assert [(row["instance"], row["objective"]) for row in project.rows()] == [("caf\\xe9", 7)]
    for suffix in (".csv", ".parquet", ""):
        project("export", project.name, LATIN + suffix)
        sense = ["--sense", "min"] if suffix else []
        project("import", LATIN + suffix, "-e", f"{project.name}-{suffix}", *sense)
    project("report", project.name, "-o", f"{LATIN}.html")
    for arguments in (["status", LATIN], ["token", "create", "x", "--store", LATIN], ["run", f"{LATIN}.toml"]):
        assert len(project(*arguments, code=2).stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda exp, run, huge: run.report(huge),
        lambda exp, run, huge: run.report(1, bound=huge),
        lambda exp, run, huge: run.report(1, seconds=huge),
        lambda exp, run, huge: run.report(1, evaluations=huge),
        lambda exp, run, huge: run.report(1, status="optimal", gap=huge),
        lambda exp, run, huge: run.wrap(lambda x: x)(-huge),
        lambda exp, run, huge: run.wrap(lambda x: x, batch=True)([huge]),
        lambda exp, run, huge: exp.record("s", "i", best_known=huge),
        lambda exp, run, huge: exp.record("s", "i", features={"n": huge}),
        lambda exp, run, huge: exp.record("s", "i", seed=huge),
        lambda exp, run, huge: exp.record("s", "i", budget=incumbent.Budget(seconds=huge)),
        lambda exp, run, huge: exp.summary(shift=huge),
        lambda exp, run, huge: exp.bench.experiment("x", instances=[incumbent.Instance(name="i", best_known=huge)]),
        lambda exp, run, huge: exp.bench.import_table(
            {"solver": "a", "instance": "i", "cost": [huge]}, "x", sense="min"
        ),
    ],
)
@pytest.mark.parametrize("digits", [400, 5000])
def test_a_whole_number_beyond_floats_gets_a_clear_error(exp, call, digits):
    with exp.record("s", "i") as run, pytest.raises(incumbent.InputError):
        call(exp, run, 10**digits)


def test_escape_codes_in_names_never_reach_the_terminal(project):
    def on_terminal(*arguments):
        terminal, inside = pty.openpty()
        with project.start(*arguments, stdout=inside, stderr=inside, stdin=subprocess.DEVNULL):
            os.close(inside)
            shown = b""
            try:
                while data := os.read(terminal, 1 << 16):
                    shown += data
            except OSError:
                os.close(terminal)
        return shown

    code = "\x1b]0;title\x07"
    project.name += code
    project.write("table.csv", f"solver,instance,cost,note{code}\na{code},i{code},1,\nb,i{code},2,\n")
    commands = [
        ["import", "table.csv", "-e", project.name, "--sense", "min"],
        ["status"],
        ["compare", project.name, "nobody"],
        ["sample", project.name, "--format", "csv"],
        ["report", project.name],
        ["delete", project.name],
        ["delete", project.name, "--yes"],
    ]
    for command in commands:
        shown = on_terminal(*command)
        assert (b"\x1b]" in shown, b"\\x1b]0;title" in shown) == (False, True), command


def test_a_line_past_the_limit_is_named_by_the_run_and_by_the_answer(project):
    line = """'{"objective": 50, "solution": "%s"}' % ('x' * 20_000_000)"""
    project.write("solver.py", f"""print('{{"objective": 100}}')\nprint({line})\nprint('{{"bound": 3}}')""")
    project.experiment(f"[solvers.s]\ncommand = '{sys.executable} solver.py'", budget="seconds = 99")
    assert "past the limit of 16 MiB" in project.run().stderr
    (run,) = project.rows()
    assert (run["objective"], run["bound"], '{"objective": 50' in run["reason"]) == (100, 3, True)
    assert any("could not be read" in note for note in project.json("summary")["notes"])


def test_no_gate_passes_against_a_rival_that_could_not_be_read(project):
    tables = "".join(
        f"[solvers.{name}]\ncommand = 'printf {lines}'\nprogress = 'is(?P<objective>.+)'\n"
        for name, lines in (("new", "is70"), ("rival", "is100\\\\nis5O"))
    )
    project.experiment(tables, instances=8)
    project.run()
    assert "could not be read" in project("compare", project.name, "new", "rival", "--require", "better", code=3).stdout


def test_a_long_sql_query_can_be_interrupted(project, exp):
    record(exp, {"s": [1]}).status()
    query = "COPY (SELECT 1) TO 'began'; SELECT sum(hash(range)) FROM range(100_000_000_000_000)"
    with project.start("sql", exp.name, query) as asking:
        wait_for((project.folder / "began").exists)
        asking.terminate()
        assert asking.communicate(timeout=60)[1] == "error: interrupted\n"


def test_a_solution_file_past_the_limit_is_named(project):
    project.script(f'{SAY}; head -c 20000000 /dev/zero > "$1"', "{solution}")
    assert "its solution, which is past the limit" in project.run().stderr


def bomb(path, head, line):
    """A few megabytes that unpack to gigabytes."""
    path.write_bytes(gzip.compress(head) + gzip.compress(line * (10_000_000 // len(line))) * 300)
    return path.name


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(project):
    project.command = ["sh", "-c", 'ulimit -v 2500000; exec "$@"', "-", *COMMAND]
    Project(project.folder, project.environment["INCUMBENT_STORE"], "")("token", "create", project.name)
    table = bomb(project.folder / "t.csv.gz", b"solver,instance,objective\n", b"a,i,1\n")
    rows = pa.table({"solver": ["a"] * 10**6, "instance": ["i"] * 10**6, "objective": [1.0] * 10**6})
    with parquet.ParquetWriter(project.folder / "rows.parquet", rows.schema) as writer:
        for _ in range(40):
            writer.write_table(rows)
    texts = pa.DictionaryArray.from_arrays([0] * 50_000, ["x" * 10**6])
    parquet.write_table(rows[:50_000].set_column(1, "instance", texts), project.folder / "texts.parquet")
    for file, cause in ((table, "memory"), ("rows.parquet", "40,000,000 rows"), ("texts.parquet", "its texts")):
        assert cause in project("import", file, "-e", project.name, "--sense", "min", code=2).stderr
    project.command = COMMAND
    for problem, name in (("tsp", "t.tsp.gz"), ("mip", "t.mps.gz")):
        bomb(project.folder / name, b"NAME: t\n", b"1 0 0\n")
        tables = (
            f"instances = {{problem = '{problem}', files = '{name}'}}\nbudget.seconds = 1\nsolvers.s.command = 'true'"
        )
        project.write("experiment.toml", f"name = 'x'\n{tables}")
        assert "over 200 times its size" in project.run(code=2).stderr


POOL = """
import multiprocessing, os, pathlib, time
def work(_):
    with open("pids", "a") as file:
        print(os.getpid(), file=file)
    time.sleep(99)
def solve(instance, run):
    pathlib.Path("supervisor").write_text(str(os.getppid()))
    multiprocessing.get_context("fork").Pool(2).map(work, range(2), 1)
"""


@pytest.mark.parametrize("runner_too", [False, True])
def test_nothing_of_a_killed_supervisor_stays(project, temporary, runner_too):
    project.function(POOL, "warm_up = false", budget="seconds = 99")
    pids = project.write("pids", "")
    with project.start("run", "experiment.toml", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as runner:
        wait_for(lambda: len(pids.read_text().split()) == 2)
        if runner_too:
            runner.send_signal(signal.SIGSTOP)
        os.kill(int((project.folder / "supervisor").read_text()), signal.SIGKILL)
        if runner_too:
            runner.kill()
    if runner_too:
        assert list(temporary.iterdir())
        project("status")
    wait_for(lambda: not any(alive(int(pid)) for pid in pids.read_text().split()))
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_of_an_export_that_is_ended_stays(tmp_path, own_store, number):
    project, target = Project(tmp_path, own_store, "e"), tmp_path / "exports"
    with incumbent.connect(own_store) as bench:
        record(bench.experiment("e", sense="min"), {"s": [1]})
    # The export waits, with its draft begun, where it first needs Arrow.
    project.write("hold/pyarrow.py", "import pathlib, time\npathlib.Path('waiting').touch()\ntime.sleep(99)")
    project.environment["PYTHONPATH"] = str(tmp_path / "hold")
    with project.start("export", "e", target / "out") as export:
        wait_for((tmp_path / "waiting").exists)
        assert list(target.iterdir())
        export.send_signal(number)
    del project.environment["PYTHONPATH"]
    if number == signal.SIGKILL:
        project("export", "e", target / "out")
    expected = ["out"] if number == signal.SIGKILL else []
    assert [path.name for path in target.iterdir()] == expected


def test_sql_fetches_solutions_only_for_a_query_that_reads_them(exp, monkeypatch):
    with exp.record("s", "i") as run:
        run.report(1, solution="abc")
    parts, asked = exp.bench.channel.parts, []
    monkeypatch.setattr(exp.bench.channel, "parts", lambda *call: asked.append(call[1].without_texts) or parts(*call))
    assert (only(exp.sql("SELECT count(*) AS n FROM runs"))["n"], asked) == (1, [True])
    for query in ("FROM runs", "SELECT runs::TEXT FROM runs", "SELECT COLUMNS('^solu') FROM runs"):
        assert "abc" in str(exp.sql(query).rows)
