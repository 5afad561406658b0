"""A tree of files to deploy units: plain files, Kustomize roots and Helm releases."""
