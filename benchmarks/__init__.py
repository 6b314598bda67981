"""Run these as modules from the checkout: `python -m benchmarks.peers --help`."""
