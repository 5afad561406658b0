"""The way in over HTTP: the read-only API, the dashboard and the metrics."""
