"""Alembic migrations, run by `zonewarden migrate`."""
