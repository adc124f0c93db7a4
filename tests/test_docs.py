"""Runs what the docs show. A block with a title is a file, and other `sh` and `python` blocks are run in order.

`tests/released` has the guides and examples of each release, as programs that must still run. They never change.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import jsonschema
import pytest

from incumbent_adapters.experiment import spec
from incumbent_adapters.problems.jobshop import JobShopProblem
from incumbent_adapters.problems.mip import MipProblem
from incumbent_cli.main import build
from support import ROOT, program

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
RELEASES = sorted((ROOT / "tests/released").iterdir())


@pytest.fixture(params=[ROOT, *RELEASES], ids=["today", *(release.name for release in RELEASES)])
def edition(request):
    """The folder with the docs and examples."""
    return request.param


@pytest.fixture
def follow(installed, project, own_store, edition):
    """Follows a page with the installed wheel, and returns all that it printed."""
    project.environment |= {"PATH": f"{installed}:{os.environ['PATH']}", "INCUMBENT_STORE": str(own_store)}

    def follow(page):
        printed = ""
        for language, title, text in BLOCK.findall((edition / page).read_text()):
            if title:
                project.write(title, text)
            elif command := {"sh": ["bash", "-e", "-c"], "python": [installed / "python", "-c"]}.get(language):
                done = subprocess.run(
                    [*command, text], cwd=project.folder, env=project.environment, capture_output=True, text=True
                )
                assert done.returncode == 0, text + done.stdout + done.stderr
                printed += done.stdout + done.stderr
        return printed

    return follow


def compiled(project, *names):
    for name in names:
        subprocess.run(
            [program("cc"), "-O2", "-o", project.folder / name, ROOT / "examples/c-solver/solver.c", "-lm"], check=True
        )


def test_the_readme_and_the_python_page(follow):
    assert "reverse leads" in follow("README.md")
    assert "narrow beats wide" in follow("docs/python.md")


def test_the_guide_to_a_paper(follow, project):
    for seed in range(1, 9):
        project.write(f"instances/{seed}.txt", JobShopProblem().write(JobShopProblem().generate(seed).data)[1])
    compiled(project, "rival")
    assert "rival beats mine" in follow("docs/guides/paper.md")
    assert len((project.folder / "experiment.toml").read_text().splitlines()) <= 15
    assert all(
        (project.folder / name).stat().st_size for name in ("table.tex", "progress.pdf", "supplement/results.csv")
    )
    assert "We ran" in (project.folder / "report.html").read_text()


def test_the_guide_to_a_setting(follow, project, tmp_path_factory):
    extra, uv = tmp_path_factory.mktemp("extra"), os.environ.get("UV") or program("uv")
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--python", sys.executable, "--no-deps", "--target", extra, "highspy"],
        check=True,
    )
    project.environment["PYTHONPATH"] += f"{os.pathsep}{extra}"
    for seed in range(3):
        project.write(f"models/{seed}.lp", MipProblem().generate(seed, items=14).data.source)
    assert "[anytime-valid]" in follow("docs/guides/setting.md")


def test_the_guide_to_a_gate(follow, project, serve):
    server = serve()
    project.environment |= {
        "INCUMBENT_STORE": server.address,
        "INCUMBENT_TOKEN": server.token("write"),
        "JOB_ID": "7",
        "COMMIT": "1e10",
    }
    compiled(project, "solver-main", "solver-branch")
    printed = follow("docs/guides/gate.md")
    assert "--require no-regression is met" in printed
    assert "1e10+" in printed


def test_the_guide_to_existing_results(follow, project):
    for name, best in (("first", 1), ("second", 2)):
        for function in range(1, 8):
            project.write(
                f"{name}/f{function}.info",
                f"funcId = {function}, DIM = 2, Precision = 1e-8, algId = '{name}'\n%\nf.dat, 1:200|{best}\n",
            )
        project.write(f"{name}/f.dat", f"% header\n1 9 9\n50 {best} {best}\n")
        shutil.move(
            shutil.make_archive(project.folder / name, "gztar", project.folder, name), project.folder / f"{name}.tgz"
        )
    printed = follow("docs/guides/existing-results.md")
    assert all(
        verdict in printed for verdict in ("Tabu beats Genetic", "first beats second", "timid beats bold", "bold leads")
    )


def test_the_example_plugin_is_found_in_a_clean_environment(installed, edition, tmp_path):
    plugin, uv = (
        shutil.copytree(edition / "examples/plugin", tmp_path / "plugin"),
        os.environ.get("UV") or program("uv"),
    )
    install = [uv, "pip", "install", "--quiet", "--reinstall", "--python", installed.parent, plugin]
    subprocess.run(install, check=True)
    listing = subprocess.check_output([installed / "incumbent", "plugins"], text=True)
    assert "noisy-greedy" in listing
    assert "missing: pip install 'highspy" in listing
    assert b"conforms" in subprocess.check_output([installed / "python", "-P", plugin / "check.py"])


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_protocol_breaks_nothing_of_a_release(release, tmp_path):
    def breaking(folder):
        command = [program("buf"), "breaking", folder, "--against", release / "proto"]
        return subprocess.run(command, capture_output=True, text=True)

    done = breaking(ROOT / "proto")
    assert done.returncode == 0, done.stdout + done.stderr
    changed = shutil.copytree(ROOT / "proto", tmp_path / "proto") / "incumbent_proto/v1/incumbent.proto"
    changed.write_text(changed.read_text().replace("string experiment = 1;", "bytes experiment = 1;"))
    assert "changed type" in breaking(tmp_path / "proto").stdout


def test_every_experiment_file_fits_the_schema_and_a_mistake_does_not(project):
    schema = json.loads(project("schema").stdout)
    texts = [text for page in PAGES for language, _, text in BLOCK.findall(page.read_text()) if "[budget]" in text]
    for text in texts + [
        file.read_text() for folder in ("examples", "adapters") for file in ROOT.glob(f"{folder}/**/experiment.toml")
    ]:
        jsonschema.validate(tomllib.loads(text), schema)
        assert spec.load(tomllib.loads(text))
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(text.replace("[budget]", "[budget]\nsecs = 1")), schema)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
            file = page.parent / target if target else page
            assert file.exists(), (page, target)
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)


def test_every_command_and_option_has_help_and_is_in_the_manual(project, capsys):
    manual, app = "".join(page.read_text() for page in PAGES), build()
    for command in (name for name in app if not name.startswith("-")):
        app.help_print([command])
        assert re.search(rf"(incumbent |`){command}\b", manual), command
        for option in re.findall(r"--[a-z-]+", capsys.readouterr().out):
            assert option in manual or option in ("--help", "--version", "--n"), (command, option)
    assert "--over-time" in project("completion", "bash").stdout
