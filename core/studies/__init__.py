"""Studies: a spec goes in, progress and rows come out."""
