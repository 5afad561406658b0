"""Polling, planning, claiming and running work. The database is the queue; there is no Celery here."""
