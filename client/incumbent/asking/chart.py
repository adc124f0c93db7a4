"""An answer's chart."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any


class Chart:
    """A Vega-Lite chart, which notebooks show. To change it, pass `spec` to `altair.Chart.from_dict`."""

    def __init__(self, render: Callable[[str], bytes]) -> None:
        self.spec: dict[str, Any] = json.loads(render("vega_lite"))
        self._render = render

    @cached_property
    def svg(self) -> str:
        return self._render("svg").decode()

    def to_dict(self) -> dict[str, Any]:
        return self.spec

    def _repr_svg_(self) -> str:
        return self.svg
