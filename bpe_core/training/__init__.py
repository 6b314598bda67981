"""The word counter, the merge loop and fragments: arrays in, arrays out. Private."""
