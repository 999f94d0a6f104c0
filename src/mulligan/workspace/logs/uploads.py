"""`workspace.uploads`: logs that a person hands over, held only until they are read."""

import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from threading import Lock, Timer
from typing import Any, BinaryIO

from pydantic import ValidationError

from mulligan.core.conversation.mapping import LogMapping
from mulligan.core.data import problems
from mulligan.core.errors import ChangedMeanwhile, MulliganError
from mulligan.core.jsontext import loads
from mulligan.core.progress import Progress, Status
from mulligan.core.tools import ToolDefinition
from mulligan.core.wording import counted, percent
from mulligan.files import unicode_encoding
from mulligan.ingest.detection import recognise_file
from mulligan.ingest.importer import Importer
from mulligan.ingest.mappings.choosing import FieldChoices, UnknownLog
from mulligan.ingest.mappings.proposal import MappingPreview
from mulligan.ingest.mappings.reader import MappedReader
from mulligan.ingest.messages.definitions import given_definitions
from mulligan.ingest.reader import Reader
from mulligan.ingest.report import Imported
from mulligan.privacy.redaction import Redactor
from mulligan.records.log_files import HeldFile
from mulligan.store.bookmarks import ACCEPTED_MAPPINGS
from mulligan.workspace.home import Home, Noun

MOST_FILES = 100
HELD_SECONDS = 3600
_LARGEST_DEFINITIONS = 16 * 2**20
_MOST_WAITING = 4
_REMEMBERED = 50

Sent = tuple[str, Any]
"""A file's name, and a temporary file with its bytes."""


@dataclass
class Upload:
    """Its files have no name on the disk, so not even a kill leaves one behind."""

    tools: list[ToolDefinition]
    redact: bool
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    names: list[str] = field(default_factory=list)
    reports: list[Imported] = field(default_factory=list)
    """Of reading the known formats, and then of each mapping that was accepted."""
    waiting: list[tuple[HeldFile, UnknownLog]] = field(default_factory=list)
    """The files that need a mapping."""
    dropped: list[str] = field(default_factory=list)
    """Those that never got one."""
    in_use: Lock = field(default_factory=Lock)


@dataclass(frozen=True)
class TriedMapping:
    """A mapping's lines as they stand, and how they read the first file that waits."""

    file: str
    lines: dict[str, Any]
    choices: FieldChoices
    preview: MappingPreview | None
    problem: str = ""


class Uploads(Noun):
    def __init__(self, home: Home) -> None:
        super().__init__(home)
        self._uploads: dict[str, Upload] = {}
        self._lock = Lock()

    def receive(
        self, logs: list[Sent], tools: Sent | None = None, *, redact: bool = False
    ) -> Callable[[Progress], Upload]:
        """Take hold of the files, which their sender may then close. Gives the work to do."""
        if not logs:
            raise MulliganError("no file was chosen.", advice="Choose one or more logs.")
        if len(logs) > MOST_FILES:
            problem = f"an upload may have {MOST_FILES} files, and this has {len(logs):,}."
            raise MulliganError(problem, advice="Put them in one zip file.")
        redact = redact or self._home.settings.redact.enabled
        upload = Upload(_definitions(*tools) if tools else [], redact)
        files = [_held(*each) for each in logs]
        upload.names = [each.name for each in files]
        return partial(self._read, upload, files)

    def get(self, id: str) -> Upload:
        if id not in self._uploads:
            raise MulliganError(
                "this upload is not known, as after the server was restarted.",
                advice="What it had imported is stored. Upload the files again for the rest.",
            )
        return self._uploads[id]

    def try_mapping(self, id: str, lines: dict[str, Any] | None = None) -> TriedMapping | None:
        """Read the first waiting file by `lines`, or else by a proposal. Nothing is stored."""
        upload, settings = self.get(id), self._home.settings
        if not (waiting := upload.waiting):
            return None
        _, log = waiting[0]
        if lines is None:
            accepted = self._home.store.bookmarks.get(ACCEPTED_MAPPINGS) or []
            earlier = chain(map(LogMapping.model_validate, accepted), settings.mappings.values())
            proposal = log.proposal(earlier)
            lines = proposal.model_dump() if proposal else {}
        redactor = Redactor(id.encode(), settings.redact.patterns) if upload.redact else None
        role = lines.get("role") or []
        role = [role] if isinstance(role, str) else role
        choices = log.choices(lines.get("messages"), role, lines.get("roles", {}), redactor)
        try:
            mapping = LogMapping.model_validate(lines)
        except ValidationError as error:
            return TriedMapping(log.name, lines, choices, None, problems(error)[0] if lines else "")
        return TriedMapping(log.name, lines, choices, log.preview(mapping, redactor))

    def accept(self, id: str, mapping: LogMapping, progress: Progress) -> None:
        """Import the waiting files that `mapping` reads. One with a row that it rejects stays."""
        upload = self.get(id)
        with upload.in_use:
            fitting = [pair for pair in upload.waiting if pair[1].preview(mapping).conversation]
            if not fitting:
                raise ChangedMeanwhile("no file that still waits can be read this way.")
            files = [file for file, _ in fitting]
            unknown = set[str]()
            reader = partial(MappedReader, mapping, unknown)
            report = self._import(upload, files, [reader], progress)
            for _, log in fitting:
                log.later_roles.update(unknown)
            with self._home.store.bookmarks.changing_list(ACCEPTED_MAPPINGS) as accepted:
                lines = mapping.model_dump(mode="json")
                accepted[:] = [lines, *(each for each in accepted if each != lines)][:_REMEMBERED]
            # A member of an archive is named ARCHIVE/MEMBER.
            misfits = {f"{it.file}/" for it in report.rejected if it.code == "wrong_mapping"}
            done = [f for f in files if not any(it.startswith(f"{f.name}/") for it in misfits)]
            upload.waiting = [pair for pair in upload.waiting if pair[0] not in done]
            _close(done)

    def discard(self, id: str) -> None:
        """Remove the files that still wait."""
        _drop(self.get(id))

    def _read(self, upload: Upload, files: list[HeldFile], progress: Progress) -> Upload:
        try:
            if self._import(upload, files, [], progress).rejected:
                upload.waiting = [(file, log) for file in files if (log := UnknownLog.of(file))]
        finally:
            _close([file for file in files if all(file is not kept for kept, _ in upload.waiting)])
        with self._lock:
            kept = [*list(self._uploads.values())[-_REMEMBERED:], upload]
            self._uploads = {each.id: each for each in kept}
        for old in [each for each in kept if each.waiting][:-_MOST_WAITING]:
            _drop(old)
        if upload.waiting:
            timer = Timer(HELD_SECONDS, _drop, [upload])
            timer.daemon = True
            timer.start()
        return upload

    def _import(
        self,
        upload: Upload,
        files: list[HeldFile],
        readers: Sequence[Callable[[], Reader]],
        progress: Progress,
    ) -> Imported:
        home = self._home
        importer = Importer(
            home.made_store(), home.settings, redact=upload.redact, tools=upload.tools
        )
        report, size = importer.report, sum(os.fstat(each.file.fileno()).st_size for each in files)
        for each in files:
            each.file.seek(0)

        def status() -> Status:
            read = sum(each.file.tell() for each in files if not each.file.closed)
            added = counted(report.added, "conversation")
            return Status(what=f"{percent(read / (size or 1))} read, {added} added")

        progress.status = status
        importer.add(chain.from_iterable(recognise_file(f, readers, report.formats) for f in files))
        importer.assemble()
        progress.status = Status
        upload.reports.append(report.result())
        return upload.reports[-1]


def _held(name: str, file: BinaryIO) -> HeldFile:
    """The name becomes its conversations' source, and must not pass for a file on this machine."""
    return HeldFile.of(f"uploaded/{name}", file)


def _definitions(name: str, file: BinaryIO) -> list[ToolDefinition]:
    data = file.read(_LARGEST_DEFINITIONS)
    try:
        return given_definitions(loads(data.decode(unicode_encoding(data))), name)
    except ValueError:
        problem = f"tool definitions must be JSON, of {_LARGEST_DEFINITIONS // 2**20} MiB at most."
        raise MulliganError(problem, where=name) from None


def _drop(upload: Upload) -> None:
    with upload.in_use:
        files, upload.waiting = [file for file, _ in upload.waiting], []
        upload.dropped += [each.name for each in files]
        _close(files)


def _close(files: list[HeldFile]) -> None:
    for each in files:
        each.file.close()
