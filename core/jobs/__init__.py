"""Work that writes files: datasets, their lists, and overlays."""
