"""The Loaders page's form and results."""
