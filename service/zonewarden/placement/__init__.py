"""The solver: a workload to where it can run, and why."""
