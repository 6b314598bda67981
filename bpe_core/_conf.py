from pathlib import Path

_PACKAGE = Path(__file__).parent
# The wheel carries conf/ inside the package; in a checkout it lies beside it.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
