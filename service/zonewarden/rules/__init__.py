"""Small functions over the model and placed workloads, one module for each topic."""
