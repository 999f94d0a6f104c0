"""Bytes → records."""

from mulligan.records.log_files import LogFile, files_in

__all__ = ["LogFile", "files_in"]
