"""The Compare page's two subjects."""
