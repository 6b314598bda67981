"""Word counts as files: saved by a run, or brought by the user, and mixed by weight."""
