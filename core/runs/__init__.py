"""The store of runs, and its control. Nothing here knows a kind of run."""
