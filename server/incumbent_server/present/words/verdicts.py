"""One comparison in a sentence."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from incumbent_proto.text import count
from incumbent_server.present.numbers import confidence_level, factor, number, percent
from incumbent_server.present.words import values
from incumbent_server.queries.comparing.comparison import Comparison
from incumbent_server.queries.comparing.contrasts import ANYTIME, Contrast, Side
from incumbent_server.queries.comparing.pairing import Pair
from incumbent_server.queries.comparing.verdicts import Opposition, Verdict

_TESTS = {
    "sign": "sign test",
    "wilcoxon": "Wilcoxon signed-rank test",
    "mann-whitney": "Mann–Whitney test",
    "fisher": "Fisher test",
    "bootstrap": "bootstrap-t test",
    "permutation": "permutation test",
    "welch": "Welch's test",
    "brunner-munzel": "Brunner–Munzel test",
}
_LARGE_RATIO = 5
_MORE = {
    "runs": ("more run of each", "more runs of each"),
    "instances": ("more instance", "more instances"),
    "families": ("more family", "more families"),
}


class _Claim(NamedTuple):
    """What one side has or does, like "has" and "2.3% lower makespan (95% interval 1.6% to 3.0%)"."""

    verb: str
    rest: str

    def of(self, solver: str) -> str:
        return f"{solver} {self.verb} {self.rest}"

    @property
    def of_the_winner(self) -> str:
        return self.rest if self.verb == "has" else self.of("it")


class _Change(NamedTuple):
    """How a difference of costs is read."""

    size: Callable[[float], float]
    show: Callable[[float], str]

    def text(self, cost: float) -> str:
        return self.show(self.size(cost))


def scope(pair: Pair) -> str:
    if not pair.is_suite:
        return "on this class of instances"
    instances = len(np.unique(pair.instances))
    return "on this instance" if instances == 1 else f"on these {instances:,} instances"


def sentence(comparison: Comparison) -> str:
    """The verdict with its effect, then what opposes it or the ratio that it lacks, and what would settle it."""
    text, side = _verdict(comparison)
    labels, effects, opposition = comparison.pair.labels, comparison.effects, comparison.opposition
    if opposition is Opposition.FAILURES:
        text += f", yet {labels[comparison.main.leader]} fails more often"
    if opposition is Opposition.SIZES:
        text += ", yet is not shown to gain once failures and the sizes of losses count"
    ratio, is_opposed = effects.partial_ratio, opposition is Opposition.PARTIAL_RATIO
    if ratio and (is_opposed or comparison.main.effect == "superiority" or effects.has_zero_references):
        joint = ";"
        if is_opposed:
            joint, side = ", but", ratio.leader
        is_for_failures = ratio.values.scale.repairs is None and effects.has_failures
        which = "that both solved" if is_for_failures else "where both have a plain ratio"
        claim = _claim(comparison, ratio, side).of(labels[side])
        text += f"{joint} on the {count(len(ratio.paired.a), 'instance')} {which}, {claim}"
    more = comparison.more_pairs_needed() if comparison.verdict is Verdict.UNDECIDED else None
    if more:
        units = count(float(f"{more:.2g}"), *_MORE[comparison.unit.kind])
        text += f"; with `run --until-decided`, about {units} would settle it"
    return text


def name_of_test(contrast: Contrast) -> str:
    how = contrast.evidence.how
    if contrast.test == ANYTIME:
        return how
    if contrast.test in ("welch", "brunner-munzel"):
        return _TESTS[contrast.test]
    return f"exact {_TESTS[contrast.test]}" if how == "exact" else f"{_TESTS[contrast.test]} ({how})"


def _verdict(comparison: Comparison) -> tuple[str, Side]:
    """Also returns the side from whose point of view it speaks."""
    labels, where, main = comparison.pair.labels, scope(comparison.pair), comparison.main
    both = " and ".join(labels)
    winner, margin = comparison.verdict.winner, comparison.testing.margin
    if winner is not None:
        claim = _claim(comparison, main, winner).of_the_winner
        joint = ":"
        if Side.ahead_by(main.estimate) is not winner:
            joint = f" by the {_TESTS.get(main.test, main.evidence.how)}, but with"
        return f"{labels[winner]} beats {labels[winner.other]} {where}{joint} {claim}", winner
    opening, contrast = f"undecided between {both} {where}", main
    if comparison.verdict is Verdict.EQUIVALENT and margin and comparison.margin_contrast:
        opening, contrast = f"{both} are equivalent {where}, within {margin.text}", comparison.margin_contrast
    side = Side.ahead_by(contrast.estimate)
    return f"{opening}: {_claim(comparison, contrast, side).of(labels[side])}", side


def _claim(comparison: Comparison, contrast: Contrast, side: Side) -> _Claim:
    alternative = comparison.testing.alternative if contrast is comparison.main else "two-sided"
    level = confidence_level(comparison.alpha)
    estimate = side.sign * contrast.estimate
    costs = [side.sign * end for end in contrast.interval(comparison.alpha, alternative)]
    if contrast.effect == "superiority":
        change = _Change(lambda cost: 0.5 - cost, percent)
        verb, text = "wins", f"{change.text(estimate)} of run pairs"
    else:
        verb, noun = "has", values.noun(contrast.values)
        word, change = _word_for(estimate, contrast), _change_like(estimate, contrast)
        if math.isinf(estimate):
            zero = side if (estimate < 0) == (contrast.values.growth > 0) else side.other
            return _Claim(verb, f"{word} {noun} (that of {comparison.pair.labels[zero]} is 0 in every run)")
        text = f"{change.text(estimate)} {word} {noun}" if estimate else f"the same {noun} on average"
        if not any(map(math.isfinite, costs)):
            return _Claim(verb, f"{text} (too few pairs for a {level} interval)")
    ends = list(map(change.size, costs))
    if alternative == "two-sided":
        return _Claim(verb, f"{text} ({level} interval {' to '.join(map(change.show, sorted(ends)))})")
    bound, open_end = reversed(ends) if alternative == "better" else ends
    limit = f"at {'least' if bound < open_end else 'most'} {change.show(bound)}"
    return _Claim(verb, f"{text} (one-sided {level} bound: {limit})")


def _word_for(cost: float, contrast: Contrast) -> str:
    is_better, direction = cost <= 0, contrast.values.direction
    if not direction:
        return "better" if is_better else "worse"
    return "lower" if is_better == (direction > 0) else "higher"


def _change_like(estimate: float, contrast: Contrast) -> _Change:
    """Changes are counted in the direction of the estimate. A large ratio is a factor, and a small one a percentage."""
    sign = -1 if estimate <= 0 else 1
    if contrast.effect == "difference":
        return _Change(lambda cost: sign * cost + 0.0, number)
    if abs(estimate) >= math.log(_LARGE_RATIO):
        return _Change(lambda cost: contrast.shown(sign * cost), factor)
    growth = contrast.values.growth or 1
    return _Change(lambda cost: sign * growth * (contrast.shown(growth * cost) - 1) + 0.0, percent)
