"""One Vega-Lite definition for each chart. Files, notebooks, the report and the dashboard all use these."""

from collections.abc import Callable
from typing import Any

from incumbent_proto.errors import InputError
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.charts import comparisons, curves, drawing, points, samples, traces
from incumbent_server.present.charts.drawing import Spec

CHARTS: dict[str, Callable[[WordedAnswer], Spec]] = {
    "summary": points.summary,
    "compare": comparisons.comparison,
    "rank": points.ranks,
    "plan": points.plan,
    "sample": samples.sample,
    "curves": curves.curves,
    "events": traces.traces,
}
_MOST_ROWS = 2_000_000


def has_chart(answer: WordedAnswer) -> bool:
    return answer.method.get("query") in CHARTS and not answer.method.get("wide") and len(answer.table) <= _MOST_ROWS


def chart(answer: WordedAnswer) -> Spec:
    if not has_chart(answer):
        raise InputError(
            f"this answer has no chart; {', '.join(CHARTS)} have one, up to {_MOST_ROWS:,} rows and not with --wide"
        )
    if not len(answer.table):
        return drawing.message("There is nothing to draw: no run has a result.")
    return CHARTS[answer.method["query"]](answer)


def picture(kind: str, answer: WordedAnswer, **options: Any) -> Any:
    """Return the chart as "svg", "png" or "pdf". The converter may fetch nothing."""
    import vl_convert

    return getattr(vl_convert, f"vegalite_to_{kind}")(chart(answer), allowed_base_urls=[], **options)
