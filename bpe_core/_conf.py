from pathlib import Path

# The wheel carries conf/ and jobs/ inside the package; in a checkout they lie beside it.
_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent
CONF, JOBS = _ROOT / "conf", _ROOT / "jobs"
