"""The shared words: source location, finding, coverage, a tree of files."""
