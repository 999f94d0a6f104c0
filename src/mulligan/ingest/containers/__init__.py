"""Bytes → records."""

from mulligan.ingest.containers.log_files import LogFile, files_in

__all__ = ["LogFile", "files_in"]
