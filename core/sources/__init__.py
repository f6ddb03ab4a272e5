"""Datasets of every kind behind one interface, `source.Source`."""
