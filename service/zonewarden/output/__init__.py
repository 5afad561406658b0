"""The formats that results are written in. Text from a repository stays text in each."""
