"""From a solver's reports to the store: runs, the journal, and its delivery."""
