"""Jobs that write datasets."""
