"""Servers, repositories and processes for tests."""
