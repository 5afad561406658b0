"""The nightly compliance report and its delivery."""
