"""Makes the runs that an experiment lacks: a `WorkSource` gives `Job`s, and an `Executor` has supervisors run them."""
