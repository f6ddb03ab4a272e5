"""Runs that measure: a request goes in, and progress and rows come out."""
