"""HTML pages. Templates escape everything; only charts that the converter has escaped go in as they are."""

import re
from functools import cache
from itertools import count
from typing import Any

from incumbent_proto.text import printable
from incumbent_server.present import tables
from incumbent_server.present.answer import WordedAnswer
from incumbent_server.present.charts import catalogue as charts


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(shown=tables.shown, description=tables.description, has_chart=charts.has_chart, zip=zip)
    environment.filters["printable"] = printable
    return environment


def page(template: str, **values: Any) -> str:
    from markupsafe import Markup

    numbers = count()

    def svg(answer: WordedAnswer) -> Markup:
        """Ids are global to a page, and every chart starts its own at 1."""
        prefix = f"c{next(numbers)}"
        return Markup(re.sub(r'<clipPath id="|clip-path="url\(#', rf"\g<0>{prefix}", charts.picture("svg", answer)))

    return str(_templates().get_template(f"{template}.html").render(svg=svg, **values))


def as_page(answer: WordedAnswer) -> str:
    return page("answer", answer=answer)
