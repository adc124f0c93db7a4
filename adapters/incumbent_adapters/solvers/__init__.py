"""The built-in solver adapters."""
