"""Any frame of a video file, by number."""
