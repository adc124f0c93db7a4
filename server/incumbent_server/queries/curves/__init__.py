"""`curves`: whole curves over time, targets, instances or a feature. Each `--kind` is a query of its own."""
