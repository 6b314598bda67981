"""The files of a tokenizer folder. Private."""
