"""Kustomize roots to objects."""
