FILES = {
    "s.py": "import helper\ndef solve(instance, run, k=1, xs=()): run.report(helper.X + k)\n",
    "helper.py": "X=3\n",
    "a.sh": "#!/bin/sh\n./b.sh\n",
    "b.sh": '#!/bin/sh\necho "{\\"objective\\": 4}"\n',
}
SOLVERS = """
[solvers.module]
python = "s:solve"
params = { xs = [1, 2] }
grid = { k = [1, 2.5] }
[solvers.command]
command = "./a.sh {instance} --f=b.sh"
[solvers.labelled]
command = "./a.sh"
version = 3
sources = "*.sh"
"""
RELEASED = {
    ("module/k=1", "630f06d1e4"),
    ("module/k=2.5", "8c1efdb694"),
    ("command", "693e970b02"),
    ("labelled", "3+fb075614c7"),
}
"""The versions that release 0.1.0 gives these solvers."""


def test_unchanged_solvers_keep_the_versions_that_the_release_gave_them(project, bench):
    for name, text in FILES.items():
        project.write(name, text, executable=name.endswith(".sh"))
    runs = bench.run(project.experiment(SOLVERS), progress=False).runs().rows
    assert {(run["solver"], run["version"]) for run in runs} == RELEASED
