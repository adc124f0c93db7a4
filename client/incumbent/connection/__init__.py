"""Reaching a store's server."""
