"""Which files there are, and files as Arrow batches of documents. Private."""
