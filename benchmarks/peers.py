"""Runs dlt, which is installed on first use in an environment of its own."""

import subprocess
import sys
from functools import cache
from pathlib import Path

from benchmarks.bench import Site
from benchmarks.figures import Usage
from benchmarks.product import timed

_HERE = Path(__file__).parent
_PACKAGES = (
    "dlt[postgres,parquet,sql_database,filesystem]==1.31.0",
    "connectorx==0.4.6",
    "adbc-driver-postgresql==1.13.0",
)
_SETTINGS = {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
}


@cache
def _python() -> Path:
    uv, folder = Path(sys.executable).with_name("uv"), _HERE.parent / ".tools/dlt"
    subprocess.run([uv, "venv", "-q", "--allow-existing", "-p", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "-p", folder, *_PACKAGES], check=True)
    return folder / "bin/python"


def address(site: Site) -> str:
    db = site.database
    return f"postgresql://{db.user}:{db.password}@{db.host}:{db.port}/{db.name}"


def dlt(site: Site, job: str, *arguments: str | Path) -> Usage:
    """What it loads is named `orders`, in the schema or folder `peer`."""
    site.db.execute("CHECKPOINT")
    return timed([_python(), "-P", _HERE / "dlt_jobs.py", job, *arguments], site.product.folder, _SETTINGS)
