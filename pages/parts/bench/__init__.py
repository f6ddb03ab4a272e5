"""The Bench page's form and panels."""
