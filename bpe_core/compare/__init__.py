"""Compare tokenizers on a corpus."""
