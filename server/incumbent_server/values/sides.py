"""Finds the side of 0 that each instance's values are on. Only values on one side have ratios."""

from dataclasses import replace

import numpy as np

from incumbent_server.values.scales import Scale, floored
from incumbent_server.values.values import Values


def oriented(scale: Scale, values: Values) -> Scale:
    """The scale, with the sides of these values and of its references. An instance with a size of 0 has no side."""
    used, instance = values.selection.instances, values.selection.runs.instance
    raw = floored(values.raw, scale.floor)
    is_finite = np.isfinite(raw)
    start = scale.reference if scale.name != "none" else np.full(len(scale.sign), np.nan)
    lowest, highest = (np.where(np.isfinite(start), start, np.nan) for _ in range(2))
    np.fmin.at(lowest, instance[is_finite], raw[is_finite])
    np.fmax.at(highest, instance[is_finite], raw[is_finite])

    is_positive, is_negative = (lowest >= 0) & (highest > 0), (highest <= 0) & (lowest < 0)
    is_across = (lowest < 0) & (highest > 0)
    side_by_shift = -1 if scale.shift < 0 else 1  # A large shift takes values from both sides of 0 to its own.
    side = np.select([is_positive, is_negative, is_across], [1.0, -1.0, side_by_shift], default=0)
    orientation = -1 if (side[used] < 0).any() and not (side[used] > 0).any() else 1
    side = np.where(side == 0, orientation, side)
    smallest_size = scale.sizes(np.where(side > 0, lowest, highest), side)
    return replace(scale, side=np.where(smallest_size <= 0, 0, side), orientation=orientation)
