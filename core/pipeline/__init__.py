"""Training input."""
