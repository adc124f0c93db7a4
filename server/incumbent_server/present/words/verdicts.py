"""One comparison in a sentence."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from incumbent_proto.text import count
from incumbent_server.present.numbers import confidence_level, number, percent
from incumbent_server.present.words import values
from incumbent_server.queries.comparing.comparison import Comparison
from incumbent_server.queries.comparing.contrasts import ANYTIME, Contrast, Side
from incumbent_server.queries.comparing.pairing import Pair
from incumbent_server.queries.comparing.verdicts import Verdict

_TESTS = {
    "sign": "sign test",
    "wilcoxon": "Wilcoxon signed-rank test",
    "mann-whitney": "Mann–Whitney test",
    "fisher": "Fisher test",
    "bootstrap": "bootstrap-t test",
    "permutation": "permutation test",
    "welch": "Welch's test",
}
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


def scope(pair: Pair) -> str:
    if not pair.is_suite:
        return "on this class of instances"
    instances = len(np.unique(pair.instances))
    return "on this instance" if instances == 1 else f"on these {instances:,} instances"


def sentence(comparison: Comparison) -> str:
    """The verdict with its effect, then the ratio over the solved instances, and what would settle an open one."""
    text, side = _verdict(comparison)
    labels, effects = comparison.pair.labels, comparison.effects
    if ratio := effects.partial_ratio:
        joint = ";"
        if comparison.is_opposed:
            joint, side = ", but", ratio.leader
        only_failures = (effects.positive == effects.solved).all()
        which = "that both solved" if only_failures else "where both have positive values"
        claim = _claim(comparison, ratio, side).of(labels[side])
        text += f"{joint} on the {count(len(ratio.paired.a), 'instance')} {which}, {claim}"
    more = comparison.more_pairs_needed() if comparison.verdict is Verdict.UNDECIDED else None
    if more:
        text += f"; about {count(float(f'{more:.2g}'), *_MORE[comparison.unit.kind])} would settle it"
    return text


def name_of_test(contrast: Contrast) -> str:
    how = contrast.evidence.how
    if contrast.test == ANYTIME:
        return how
    if contrast.test == "welch":
        return _TESTS["welch"]
    return f"exact {_TESTS[contrast.test]}" if how == "exact" else f"{_TESTS[contrast.test]} ({how})"


def _verdict(comparison: Comparison) -> tuple[str, Side]:
    """Also returns the side from whose point of view it speaks."""
    labels, where, main = comparison.pair.labels, scope(comparison.pair), comparison.main
    both = " and ".join(labels)
    winner, margin = comparison.verdict.winner, comparison.testing.margin
    if winner is not None:
        claim = _claim(comparison, main, winner).of_the_winner
        joint = ":"
        if Side.ahead_by(main.paired.estimate) is not winner:
            joint = f" by the {_TESTS.get(main.test, main.evidence.how)}, but with"
        return f"{labels[winner]} beats {labels[winner.other]} {where}{joint} {claim}", winner
    opening, contrast = f"undecided between {both} {where}", main
    if comparison.verdict is Verdict.EQUIVALENT and margin and comparison.margin_contrast:
        opening, contrast = f"{both} are equivalent {where}, within {margin.text}", comparison.margin_contrast
    side = Side.ahead_by(contrast.paired.estimate)
    return f"{opening}: {_claim(comparison, contrast, side).of(labels[side])}", side


def _claim(comparison: Comparison, contrast: Contrast, side: Side) -> _Claim:
    alternative = comparison.testing.alternative if contrast is comparison.main else "two-sided"
    level = confidence_level(comparison.alpha)
    estimate = side.sign * contrast.paired.estimate
    ends = [side.sign * end for end in contrast.interval(comparison.alpha, alternative)]
    show: Callable[[float], str] = number if contrast.effect == "difference" else percent
    if contrast.effect == "superiority":
        verb, text = "wins", f"{percent(0.5 - estimate)} of run pairs"
        ends = [0.5 - end for end in ends]
    else:
        verb, noun = "has", values.noun(comparison.values)
        word, (size, *shown_ends) = _change(contrast, [estimate, *ends])
        text = f"{show(size)} {word} {noun}" if estimate else f"the same {noun} on average"
        if not any(map(math.isfinite, ends)):
            return _Claim(verb, f"{text} (too few pairs for a {level} interval)")
        ends = shown_ends
    if alternative == "two-sided":
        return _Claim(verb, f"{text} ({level} interval {' to '.join(map(show, sorted(ends)))})")
    bound, open_end = reversed(ends) if alternative == "better" else ends
    return _Claim(verb, f"{text} (one-sided {level} bound: at {'least' if bound < open_end else 'most'} {show(bound)})")


def _change(contrast: Contrast, costs: list[float]) -> tuple[str, list[float]]:
    """Differences of costs as changes of the value, counted in the direction of the first, and the word for that."""
    is_better, is_maximised = costs[0] <= 0, contrast.direction < 0
    changes = [-cost for cost in costs] if is_maximised else costs
    if contrast.effect == "ratio":
        changes = [contrast.shown(change) - 1 for change in changes]
    rises = is_better == is_maximised
    word = "higher" if rises else "lower"
    if not contrast.direction:
        word = "better" if is_better else "worse"
    return word, changes if rises else [-change for change in changes]
