"""What a model's answer is, and an adapter for each family that gives it."""
