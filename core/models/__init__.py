"""Models: where they come from, how each family is run, and their precisions."""
