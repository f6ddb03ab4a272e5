"""The Models page's form and results."""
