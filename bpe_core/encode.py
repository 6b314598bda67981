"""`spark-bpe encode`, as `python -m bpe_core.encode`."""

from bpe_core._cli.main import main

if __name__ == "__main__":
    main("encode")
