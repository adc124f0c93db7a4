import json
import runpy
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
