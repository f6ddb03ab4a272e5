"""The Pose page's photos and results."""
