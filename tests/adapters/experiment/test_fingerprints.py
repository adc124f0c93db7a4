import inspect
import json
import runpy
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from incumbent import Budget
from incumbent.recording.versions import params_text
from incumbent_adapters.experiment.fingerprints import digest
from incumbent_adapters.experiment.functions import check_call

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
    assert digest(Budget(1)) != digest(Budget(1, cpu_clock=True))
    assert len({params_text({"x": x}) for x in (f, g, partial(max, 1), partial(max, 2))}) == 4
    monkeypatch.syspath_prepend(tmp_path)
    assert len({(tmp_path / "a_local_module.py").write_text(text) and digest(imports) for text in ("1", "2", "1")}) == 2


def defined(source):
    names = {"__name__": "__main__"}
    exec(source, names)
    return names["value"]


@pytest.mark.parametrize("annotation", ["int", "OnlyForTypeCheckers"])
@pytest.mark.parametrize("decorator", ["", "@dataclasses.dataclass"])
def test_a_class_keeps_its_fingerprint_when_it_moves_or_is_inspected(decorator, annotation):
    source = f"import dataclasses\n{decorator}\nclass Shop:\n    jobs: {annotation} = 1\nvalue = Shop()"
    shop = defined(source)
    before = digest(shop)
    with suppress(NameError):
        inspect.get_annotations(type(shop))
    assert digest(shop) == digest(defined(f"# A comment.\n{source}")) == before
    assert digest(defined(source.replace("= 1", "= 2"))) != before


@pytest.mark.parametrize(
    ("body", "stored"),
    [("pass", "eed094d52ba41ece89812dee75ea4147"), ("jobs: int = 1", "ffd60249eef40e9b13030d509128e0ec")],
)
def test_a_class_without_methods_keeps_the_fingerprint_that_it_had_on_python_3_11(body, stored):
    assert digest(defined(f"class Shop:\n    {body}\nvalue = Shop()")) == stored


def test_a_function_may_have_annotations_that_only_a_type_checker_can_resolve():
    solve = defined("def value(instance: OnlyForTypeCheckers, run): pass")
    check_call(solve, ("instance", "run"), {})
    with pytest.raises(ValueError, match="unexpected keyword"):
        check_call(solve, ("instance", "run"), {"steps": 1})
