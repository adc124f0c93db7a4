"""Nothing is deleted or answered for "all" by accident, and no token or result reaches those who should not have it."""

import http.client
import stat

import pytest

import incumbent
from incumbent_proto import pb
from incumbent_proto.text import hide_tokens, new_token
from support import Project, column, only, record, stop_server


@pytest.mark.parametrize(
    "filters",
    [
        {"solver": []},
        {"solver": ()},
        {"solver": iter([])},
        {"solver": ""},
        {"solver": [" , "]},
        {"solver": [], "status": "finished"},
        {"solver": "", "status": "finished"},
        {"solver": "a", "run": ""},
        {"solver": "a", "status": ""},
        {"run": ""},
    ],
)
def test_an_empty_filter_deletes_nothing(exp, filters):
    record(exp, {"a": [1], "b": [2]})
    with pytest.raises(incumbent.InputError):
        exp.delete(**filters)
    assert len(exp.runs().rows) == 2


@pytest.mark.parametrize("fields", [{}, {"solvers": [""]}, {"run": ""}, {"whole": True, "solvers": ["a"]}])
def test_an_empty_filter_deletes_nothing_on_the_wire(bench, exp, fields):
    record(exp, {"a": [1]})
    with pytest.raises(incumbent.InputError):
        bench.channel.call("Delete", pb.DeleteRequest(experiment=exp.name, confirm=1, **fields))
    assert exp.delete() == 1


def test_the_start_of_an_id_deletes_one_run_only(exp):
    starts = [run[0] for run in column(record(exp, {"a": range(17)}).runs(), "run")]
    with pytest.raises(incumbent.InputError, match="give more of the id"):
        exp.delete(run=max(starts, key=starts.count))


@pytest.mark.parametrize(
    "ask",
    [
        lambda exp: exp.summary(solvers=[]),
        lambda exp: exp.compare(solvers=""),
        lambda exp: exp.compare("", "b"),
        lambda exp: exp.runs(run=""),
        lambda exp: exp.curves(cuts=[]),
        lambda exp: exp.bench.experiment(exp.name, instances=[]),
        lambda exp: exp.bench.import_results([], ""),
        lambda exp: incumbent.connect(""),
    ],
)
def test_an_empty_choice_never_means_all(exp, ask):
    with pytest.raises(incumbent.InputError, match="empty"):
        ask(record(exp, {"a": [1], "b": [2]}))


def test_no_conditions_and_no_grouping_may_be_empty_lists(exp):
    assert only(record(exp, {"a": [1]}).sample(where=[], by=[]))["value"] == 1


def test_an_unset_shell_variable_never_means_all(project):
    project.script("""echo '{"objective": 1}'""")
    project.run("--shard", "", code=2)
    project.run()
    for arguments in (["status", ""], ["delete", project.name, "-y", "--solver", ""], ["status", "--store", ""]):
        assert "empty" in project(*arguments, code=2).stderr


def test_a_recorder_without_a_name_interrupts_nobody(bench, exp):
    start = pb.Start(experiment=exp.name, solver={"name": "s"}, instance={"name": "i"})
    bench.channel.call("Record", pb.RecordRequest(reports=[{"run": exp.name, "start": start}], gone=[""]))
    assert only(exp.runs())["status"] == "running"


def test_a_backup_of_nothing_is_no_success(tmp_path, own_store):
    incumbent.connect(own_store).close()
    assert "no experiments" in Project(tmp_path, own_store, "")("export", "--all", "backup", code=2).stderr
    assert not (tmp_path / "backup").exists()


@pytest.mark.parametrize("python", [False, True])
def test_a_solver_never_gets_the_token(serve, project, python):
    server = serve()
    token = server.token("write")
    project.environment |= {"INCUMBENT_STORE": server.address, "INCUMBENT_TOKEN": token, "CI_SECRET": f"x {token}"}
    project.environment["LICENCE"] = "for the solver"
    if python:
        project.function("import os\ndef solve(instance, run):\n    os.system('cat /proc/$PPID/environ > seen')")
    else:
        project.script("env > seen")
    project.run()
    seen = (project.folder / "seen").read_text()
    assert (token in seen, "LICENCE=for the solver" in seen) == (False, True)


def test_a_token_that_turns_up_anyway_is_hidden_everywhere(serve, project, own_store):
    server = serve()
    token = server.token("write")
    project.environment |= {"INCUMBENT_STORE": server.address, "INCUMBENT_TOKEN": token}
    project.function("def solve(instance, run, key):\n    print(key)\n    raise ValueError(key)")
    shown = project.run("--set", f"solvers.s.params.key='{token}'", code=1).stderr
    project("export", project.name, "out")
    project("report", project.name)
    shown += project("runs", project.name, "--details").stdout + project("status", project.name, "--json").stdout
    shown += (project.folder / "out/experiment.toml").read_text() + (project.folder / "report.html").read_text()
    assert (token in shown, "ValueError: inc_(hidden)" in shown) == (False, True)
    assert not any(token.encode() in path.read_bytes() for path in own_store.glob("store.duckdb*") if path.is_file())
    assert token not in project.run("--set", f"solvers.s.grid.key=['{token}']", code=2).stderr
    assert "secret" not in project("status", "--store", "grpc://me:secret@127.0.0.1:1", code=2).stderr


def test_every_token_is_recognised_and_no_ordinary_name_is():
    for token in (new_token() for _ in range(3000)):
        assert hide_tokens(f"a={token},{token}\\n{token}") == "a=inc_(hidden),inc_(hidden)\\ninc_(hidden)"
    for stem in ("minizinc_Challenge_2023_", "inc_flow_balance_", "/opt/minizinc_2_8_5-bundle-"):
        assert all(hide_tokens(name) == name for name in (stem + "s" * size for size in range(60)))


def test_a_token_at_the_cut_of_a_log_is_hidden(project):
    token = new_token()
    project.script(f"printf %s {token}; head -c {8192 - 45} /dev/zero | tr '\\0' .")
    project.run()
    assert token[10:] not in project.rows("runs", "--details")[0]["log"]


def test_a_browser_keeps_no_token(serve):
    def fetch(path, **headers):
        connection = http.client.HTTPConnection(server.web.split("/")[2])
        connection.request("GET", path, headers=headers)
        return connection.getresponse()

    server = serve("--web", "127.0.0.1:0")
    token = server.local("token", "create", "boss", "--role", "admin").stdout.strip()
    cookie = fetch(f"/login?token={token}").getheader("set-cookie").partition(";")[0]
    assert token not in cookie
    assert fetch("/", cookie=cookie).status == 200
    with pytest.raises(incumbent.AccessError):
        incumbent.connect(server.address, token=cookie.partition("=")[2])
    server.local("token", "revoke", "boss")
    assert fetch("/", cookie=cookie).status == 401


def test_a_store_in_a_folder_that_all_can_enter_is_its_owners_alone(own_store):
    def readable_by_others():
        files = [path for path in own_store.iterdir() if path.name != ".gitignore"]
        return [path.name for path in files if path.stat().st_mode & 0o077]

    own_store.mkdir()
    own_store.chmod(0o755)
    with incumbent.connect(own_store) as bench:
        record(bench.experiment("e", sense="min"), {"s": [1]}).status()
        assert not readable_by_others()
    assert (own_store / ".gitignore").read_text() == "*\n"
    stop_server(own_store)
    (own_store / "store.duckdb").chmod(0o644)
    incumbent.connect(own_store).close()
    assert not readable_by_others()
    assert stat.S_IMODE(own_store.stat().st_mode) == 0o755
