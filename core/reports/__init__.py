"""A run as sentences, tables, charts and files. Nothing here knows a kind of run."""
