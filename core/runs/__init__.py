"""Stored runs and the worker processes that execute them."""
