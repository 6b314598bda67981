"""Loading, encoding and decoding. Private: use `bpe_core.Tokenizer`."""
