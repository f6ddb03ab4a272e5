"""Pure measures: pixel error, timing statistics and tradeoff geometry."""
