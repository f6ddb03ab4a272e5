"""LeRobot datasets, read without LeRobot."""
