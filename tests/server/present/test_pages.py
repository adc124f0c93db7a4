import html
import re
import shlex
import subprocess
import xml.etree.ElementTree as ET
from contextlib import suppress
from itertools import product

import pytest
from playwright.sync_api import expect, sync_playwright

import incumbent
from support import by, program, record, trace

NAMES = ["a'; DROP TABLE runs", "<script>alert(1)</script>", "=1+1", "50%_x", "../x", "求解器", '[\\end{"}', "a,b@c"]
CHARTS = [
    *((query, {}) for query in ("summary", "compare", "rank", "plan", "sample", "events")),
    ("summary", {"by": "version"}),
    ("summary", {"by": "size"}),
    ("compare", {"over_time": True}),
    ("compare", {"margin": "1%"}),
    *(("curves", {"kind": kind}) for kind in ("progress", "ert", "ecdf", "attainment", "profile", "cactus")),
    ("curves", {"kind": "scaling", "feature": "size"}),
]


def filled(exp, solvers, instances=8, value=lambda s, k, t: 100 + 10 * s + k + 50 / t):
    for s, solver in enumerate(solvers):
        for k in range(instances):
            events = [(t / 10, value(s, k, t)) for t in (1, 3, 9)]
            trace(exp, solver, f"i{k}", events, budget="1s", features={"size": k % 2})
    return exp


AWKWARD = {
    "ordinary": lambda exp: filled(exp, "ab"),
    "one solver": lambda exp: filled(exp, "a"),
    "one run": lambda exp: filled(exp, "a", 1),
    "failures": lambda exp: filled(exp, "ab", value=lambda s, k, t: None if s and k % 2 else 5 / t),
    "only failures": lambda exp: filled(exp, "ab", value=lambda s, k, t: None),
    "zero and negative": lambda exp: filled(exp, "ab", value=lambda s, k, t: s * k - t + 1),
    "all equal": lambda exp: filled(exp, "ab", value=lambda s, k, t: 0),
    "empty": lambda exp: exp,
}


def texts(svg):
    return ["".join(each.itertext()) for each in ET.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("case", AWKWARD)
def test_every_chart_draws_something_or_says_why_not(exp, case, tmp_path):
    drawn = 0
    for query, options in CHARTS:
        try:
            svg = getattr(AWKWARD[case](exp) if (query, options) == CHARTS[0] else exp, query)(**options).chart.svg
        except incumbent.InputError:
            assert case != "ordinary"
            continue
        drawn += 1
        marks = re.search(r'class="mark-(line|symbol|rect|rule) role-mark[^>]*><(path d="M|line|path transform)', svg)
        assert marks or re.search("nothing to draw|infinite", svg), (query, options)
        assert "NaN" not in svg, (query, options)
    assert drawn
    assert exp.report(tmp_path / "report.html").headline
    assert exp.report(tmp_path / "report.md").headline


def test_a_solver_keeps_its_colour_and_twenty_look_different(exp):
    filled(exp, [f"s{n:02}" for n in range(20)], 2)

    def looks(answer):
        encoding = next(each["encoding"] for each in answer.chart.spec["layer"] if "strokeDash" in each["encoding"])
        colours, dashes = (encoding[channel]["scale"] for channel in ("color", "strokeDash"))
        return {
            name: str(look) for name, *look in zip(colours["domain"], colours["range"], dashes["range"], strict=True)
        }

    everyone = looks(exp.curves())
    assert len(set(everyone.values())) == 20
    assert looks(exp.curves("ecdf", solvers="s13,s04")).items() <= everyone.items()


def test_plot_writes_each_kind_of_file_beside_the_table(exp, project):
    filled(exp, "ab").status()
    for suffix, start in ((".svg", b"<svg"), (".pdf", b"%PDF"), (".png", b"\x89PNG"), (".html", b"<!doctype")):
        assert project("compare", exp.name, "--plot", f"figure{suffix}").stdout.startswith("a beats b")
        assert (project.folder / f"figure{suffix}").read_bytes().startswith(start)
    assert "has no chart" in project("runs", exp.name, "--plot", "x.svg", code=2).stderr


def test_the_reports_commands_make_its_figures_again(exp, project):
    filled(exp, "abc").status()
    project("report", exp.name, "-o", "r.html", "--at", "0.5s", "--where", "size>=0")
    page = (project.folder / "r.html").read_text()
    assert re.findall(r"<h2>(.*?)</h2>", page)[:2] == ["Summary", "Progress"]
    for command in html.unescape(re.findall(r"<pre>(.*?)</pre>", page, re.DOTALL)[-1]).splitlines():
        assert html.escape(project(*shlex.split(command)[1:]).stdout.splitlines()[0], quote=False) in page.replace(
            "&#39;", "'"
        )
    assert len(list(project.folder.glob("*.pdf"))) == page.count("<svg") > 5


def test_names_stay_text_everywhere(bench, name, tmp_path):
    exp = bench.experiment(name + NAMES[0], sense="min")
    record(exp, {solver: {instance: [1 + s + k] for k, instance in enumerate(NAMES)} for s, solver in enumerate(NAMES)})
    summary = exp.summary(solvers=NAMES)
    assert list(by(summary)) == NAMES
    assert set(NAMES) <= set(texts(summary.chart.svg)) & set(texts(exp.curves().chart.svg)) & set(
        texts(exp.rank().chart.svg)
    )
    assert (
        len(exp.summary(where=f"instance={NAMES[0]}").rows)
        == len(exp.sql("SELECT DISTINCT solver FROM runs").rows)
        == 8
    )
    assert "'=1+1" in summary.to_csv()
    for file in ("report.html", "report.md"):
        exp.report(tmp_path / file)
        assert not re.search(r"(?<!\\)<script", (tmp_path / file).read_text())
    tables = "".join(answer.to_latex() for answer in (summary, exp.summary(wide=True), exp.compare()))
    (tmp_path / "t.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}" + f"\n{tables}\\end{{document}}"
    )
    done = subprocess.run(
        [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "t.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-600:]

    counted = bench.experiment(name + "c", sense="min")
    for solver in NAMES:
        trace(counted, solver, solver, [(1, 1)], "evaluations")
    counted.export(tmp_path / "out/ioh", "iohprofiler")
    assert len(list(tmp_path.glob("out/ioh/*/IOHprofiler_*.json"))) == len(list(tmp_path.rglob("*.json"))) == 8


@pytest.fixture
def page():
    """A page of real Chromium. It fails the test if it logs an error, opens a dialogue or asks another host."""
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
    ]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=[*quiet, "--no-proxy-server"])
        opened, faults = browser.new_page(), []
        opened.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("dialog", lambda dialog: faults.append(dialog.message))
        opened.route(
            re.compile(r"^(?!file:|data:|http://127\.0\.0\.1:)"),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        yield opened
        browser.close()
    assert not faults


def test_the_report_opens_with_no_network(exp, page, tmp_path):
    filled(exp, NAMES[:3]).report(tmp_path / "report.html")
    page.context.set_offline(True)
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".verdict")).to_contain_text(f"{NAMES[0]} beats both")
    assert all(each.bounding_box()["height"] > 50 for each in page.locator("figure svg").all())
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_the_dashboard_signs_in_changes_the_cut_and_follows_a_running_experiment(serve, page):
    server = serve("--web", "127.0.0.1:0")
    with incumbent.connect(server.address, token=server.local("token", "create", "lab").stdout.strip()) as bench:
        exp = filled(bench.experiment("<b>live</b>", sense="min"), ["a", NAMES[1]])
        bench.flush()
        page.goto(server.web)
        for token in ("wrong", server.token("read")):
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="<b>live</b>").click()
        expect(page.locator("#verdict")).to_contain_text("at 1 s")
        page.get_by_label("Cut").fill("0.2s")
        page.get_by_label("Instances").first.fill("size>=0")
        page.get_by_role("button", name="Show").click()
        expect(page.locator("#verdict")).to_contain_text("at 0.2 s")
        assert "at=0.2s" in page.url

        with exp.record("a", "i0", budget="1s") as run:
            run.report(7, solution=NAMES[1])
            expect(page.locator("#running")).to_contain_text("lab")
        expect(page.locator("#status")).to_contain_text("17 runs")
        page.get_by_role("link", name=run.id[:8]).click()
        expect(page.locator("pre")).to_have_text(NAMES[1])
        expect(page.locator("#trace svg")).to_be_visible()
        page.go_back()
        page.get_by_role("link", name="i3").first.click()
        expect(page.locator("#traces svg")).to_be_visible()


def test_the_dashboard_of_a_folder_prints_a_link_that_signs_in(project, own_store, page):
    incumbent.connect(own_store).close()
    with project.start("dashboard", "--port", 0, "--store", own_store) as process:
        try:
            page.goto(re.search(r"http\S+", process.stdout.readline())[0])
            expect(page.locator("main")).to_contain_text("There are none yet")
            assert "token" not in page.url
            page.goto("about:blank")
        finally:
            process.terminate()


def test_a_report_speaks_only_of_the_selection_and_draws_unbounded_intervals(bench, name, tmp_path):
    exp = bench.experiment(name, sense="min")
    for solver, instance in product(("ga", "ga2", "sa"), ("i", "j")):
        with suppress(ZeroDivisionError), exp.record(solver, instance, budget="9evals") as run:
            run.report(9, evaluations=1)
            run.report(len(solver) + ord(instance) / 100, evaluations=5)
            run.report(1 / (solver != "ga") + 9)
    exp.report(tmp_path / "r.html", solvers=["ga2", "sa"])
    page = (tmp_path / "r.html").read_text()
    assert "No run crashed" in page
    assert "e+308" not in page
    exp.compare("ga2", "sa").save(tmp_path / "chart.vl")
    assert "triangle-right" in (tmp_path / "chart.vl").read_text()
