"""Helm charts and their releases to objects."""
