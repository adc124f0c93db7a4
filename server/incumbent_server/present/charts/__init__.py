"""Answers as Vega-Lite charts."""
