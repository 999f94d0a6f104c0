"""Opening a release's folder, as write_release.py wrote it."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

STORE = Path(".mulligan/mulligan.db")
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/printed.json.gz"))


def unpack(release):
    """Make the current folder a copy of the release's, with its store as the workspace's."""
    shutil.copytree(release, ".", dirs_exist_ok=True)
    STORE.parent.mkdir()
    if Path("store.db.gz").exists():
        STORE.write_bytes(gzip.decompress(Path("store.db.gz").read_bytes()))
    else:  # The first release kept a dump, which cannot hold the word index.
        with closing(sqlite3.connect(STORE)) as store:
            store.executescript(unzipped("store.sql.gz"))


def unzipped(name):
    return gzip.decompress(Path(name).read_bytes()).decode()
