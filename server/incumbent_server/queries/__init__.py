"""Each query turns values into a typed result."""
