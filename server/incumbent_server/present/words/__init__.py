"""Puts each typed result into words. No other part of the server writes the English of an answer, or reads it."""
