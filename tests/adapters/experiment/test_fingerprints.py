import json
import runpy
from functools import partial
from pathlib import Path

import pytest

from incumbent.recording.versions import params_text
from incumbent_adapters.experiment.fingerprints import digest

HERE = Path(__file__).parent
VALUES = runpy.run_path(str(HERE / "fingerprinted.py"))["VALUES"]
RELEASED = json.loads((HERE / "fingerprints-0.1.0.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_fingerprints_and_parameters_are_those_of_the_release(name):
    assert [digest(VALUES[name]), params_text({"p": VALUES[name]})] == RELEASED[name]


def test_digests_tell_apart_what_differs(tmp_path, monkeypatch):
    def imports():
        import a_local_module  # noqa: F401

    f, g = (lambda: 1), (lambda: 2)
    assert digest([f, g, f]) != digest([f, g, g])
    assert len({params_text({"x": x}) for x in (f, g, partial(max, 1), partial(max, 2))}) == 4
    monkeypatch.syspath_prepend(tmp_path)
    assert len({(tmp_path / "a_local_module.py").write_text(text) and digest(imports) for text in ("1", "2", "1")}) == 2
