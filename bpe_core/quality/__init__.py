"""Held-out evaluation, and the Great Expectations gates."""
