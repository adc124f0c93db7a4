"""A quick sample of the laws that benchmarks/laws.py checks on thousands of studies, and the law that options act."""

import pytest

import laws
from incumbent_server.queries.catalogue import FORMS, query_for
from incumbent_server.values.parsing import names_of
from studies import BEST, generate, new_store


@pytest.mark.parametrize("law", laws.LAWS)
def test_a_law_holds(law):
    assert laws.breaches([law], range(2 * len(laws.MEASURES))) == []


@pytest.mark.parametrize(
    ("law", "seed"),
    [
        pytest.param(laws.evidence, 20, id="few-plain-ratios-that-all-gain"),
        pytest.param(laws.mirror, 82, id="random-shuffles-near-alpha"),
        pytest.param(laws.mirror, 333, id="profile-steps-that-differ-by-rounding"),
        pytest.param(laws.dominance, 105, id="ert-with-unequal-counts"),
    ],
)
def test_a_law_holds_on_a_rare_study(law, seed):
    assert laws.breaches([law], [seed]) == []


def test_the_laws_read_every_query_that_sets_solvers_against_each_other():
    with new_store() as store:
        stored = store(generate(0, dominated=True))
        unread = [(rpc, form) for rpc, form in laws.questions(0)[1] if not laws.standings(stored.ask(rpc, **form))]
    assert [rpc for rpc, _ in unread] == ["Sample", "Plan", "Audit", "Summary"], "these have no order of solvers"


TRIALS = {
    "solvers": [{"solvers": ["a", BEST]}],
    "where": [{"where": ["family<3"]}],
    "at": [{"at": "30%"}],
    "clock": [{"clock": "evaluations"}, {"clock": "evaluations", "target": "5%"}],
    "target": [{"target": "5%"}],
    "area": [{"area": "aocc"}],
    "par": [{"par": 10.0, "target": "0.1%"}],
    "floor": [{"floor": 500.0}],
    "ties": [{"ties": 0.05}],
    "tolerance": [{"tolerance": 0.05, "target": "0%"}, {"tolerance": 0.05}, {"tolerance": 0.5, "normalize": "error"}],
    "normalize": [{"normalize": "error"}],
    "shift": [{"shift": 1000.0}, {"shift": 1000.0, "normalize": "best"}],
    "by": [{"by": ["half"]}, {"by": ["version"]}],
    "per_instance": [{"per_instance": True}],
    "unit": [{"unit": "half"}, {"unit": "family"}],
    "alpha": [{"alpha": 0.3}, {"alpha": 0.3, "precision": "1%"}],
    "resamples": [{"resamples": 99}],
    "statistic": [{"statistic": "mean"}, {"statistic": "median"}],
    "scope": [{"scope": "suite"}],
    "effect": [{"effect": "superiority"}],
    "test": [{"test": "sign"}],
    "alternative": [{"alternative": "better"}],
    "correction": [{"correction": "none"}],
    "margin": [{"margin": "50%", "scope": "suite"}, {"margin": "1000%", "scope": "suite"}],
    "baseline": [{"baseline": "a"}],
    "a": [{"a": BEST}],
    "b": [{"b": BEST}],
    "require": [{"require": "better", "a": BEST}],
    "cuts": [{"cuts": ["3"]}],
    "targets": [{"targets": ["5%"]}],
    "restarts": [{"restarts": True}],
    "columns": [{"columns": ["worst"]}],
    "feature": [{"feature": "family"}],
    "size": [{"size": 5}],
    "seed": [{"seed": 2, "size": 5}],
    "runs": [{"runs": 12}],
    "max_instances": [{"max_instances": 4}],
    "precision": [{"precision": "1%"}],
    "difference": [{"difference": "1%"}],
}
"""For each option, the requests in which it should show. The other options of each are what it needs for that."""


@pytest.fixture(scope="module")
def studies():
    with new_store() as store:
        yield [store(generate(seed, size=None if seed else 40, is_tidy=not seed)) for seed in range(16)]


def figures(answer):
    """Not the description, which could name an option that changed nothing."""
    return answer and (
        answer.table.to_pylist(),
        answer.notes,
        answer.method.get("pairs"),
        answer.method.get("met"),
        answer.method.get("instances_for_difference"),
    )


@pytest.mark.parametrize(
    ("rpc", "form"), [each for each in FORMS if "at" in names_of(query_for(*each).options) and each[0] != "Audit"]
)
def test_every_option_changes_the_answer_or_is_refused(studies, rpc, form):
    """The audit takes the options of the verdicts that it checks, and changes only if one of those misleads."""
    taken = names_of(query_for(rpc, form).options)
    base = form | ({"feature": "half"} if "feature" in taken else {})

    def acts(name, trial):
        trial = {key: value for key, value in trial.items() if key in taken}
        without = {key: value for key, value in trial.items() if key != name}
        return any(
            figures(each.ask(rpc, **base | trial)) != figures(each.ask(rpc, **base | without)) for each in studies
        )

    lists_instances_anyway = rpc == "Sample" or "wide" in form
    options = sorted(taken - {"kind", "wide", "over_time"} - ({"per_instance"} if lists_instances_anyway else set()))
    assert [name for name in options if not any(acts(name, trial) for trial in TRIALS[name])] == []
