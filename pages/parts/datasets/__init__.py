"""The Datasets page's previews and jobs."""
