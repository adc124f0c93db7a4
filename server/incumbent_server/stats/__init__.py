"""Statistics, as pure functions on arrays. Resampling is seeded, so the same data gives the same answer.

Values here are costs: lower is better. SciPy is imported where it is needed, because that takes longer than a query.
"""
