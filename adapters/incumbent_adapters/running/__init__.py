"""Makes the runs that an experiment lacks."""
