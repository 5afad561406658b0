"""Celery: wakes worker processes when the database has jobs for them."""
