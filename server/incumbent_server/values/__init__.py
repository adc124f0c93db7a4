"""From stored runs to values: which runs, cut where, measured how, and on which scale."""
