"""Reads results that were made elsewhere."""
