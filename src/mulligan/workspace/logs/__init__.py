"""The workspace's own methods that fill its store, and that copy it."""

from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mulligan.core.conversation.mapping import LogMapping
from mulligan.core.errors import BadOption, MulliganError
from mulligan.core.progress import Progress, Status
from mulligan.workspace.home import Home
from mulligan.workspace.parameters import Count, Paths, several

if TYPE_CHECKING:
    from mulligan.ingest.mappings.proposal import MappingPreview as MappingPreview
    from mulligan.ingest.report import Imported as Imported
    from mulligan.store.copy import Copied
    from mulligan.workspace.intake import Intake


class Logs(Home):
    def import_logs(
        self,
        paths: Paths,
        *,
        tools: str | Path | None = None,
        reader: str | Iterable[str] = (),
        mapping: str | LogMapping | None = None,
        redact: bool = False,
        since: str | None = None,
        environment: str | Iterable[str] = (),
        restore: bool = False,
        dry_run: bool = False,
        workers: Count | None = None,
        progress: Progress | None = None,
    ) -> "Imported":
        """Read files, folders, "-" or "langfuse". Importing again adds only what is new.

        Deleted conversations are skipped, unless `restore` brings them back. `mapping` reads a
        format of your own, and may be the name of one in the settings.
        """
        from mulligan.ingest.detection import own_reader, recognise
        from mulligan.ingest.importer import Importer
        from mulligan.ingest.mappings.proposal import previews, proposals
        from mulligan.ingest.mappings.reader import MappedReader
        from mulligan.ingest.messages.definitions import read_definitions
        from mulligan.store import rehearsal_store
        from mulligan.workers.crew import crew_for

        named = several(paths)
        pulls = named == ["langfuse"] and (since is not None or not Path("langfuse").exists())
        if since is not None and not pulls:
            raise BadOption("only a pull from Langfuse takes it.", where="since", code="not_a_pull")
        definitions = read_definitions(Path(tools)) if tools else []
        own = [own_reader(name) for name in reader]
        if mapping is not None and (pulls or own):
            raise BadOption("it reads files, and takes the place of a reader.", where="mapping")
        mapping = self.settings.mapping_named(mapping) if isinstance(mapping, str) else mapping
        readers = [partial(MappedReader, mapping)] if mapping else own
        with (
            # What a user's reader gives may be of a class that no other process can load.
            crew_for(1 if own else workers) as crew,
            rehearsal_store(self.place) if dry_run else nullcontext(self.made_store()) as store,
        ):
            importer = Importer(
                store,
                self.settings,
                redact=redact,
                tools=definitions,
                restore=restore,
                environments=list(environment),
            )
            report = importer.report
            if progress:
                progress.status = lambda: Status(report.added, what="conversations added")
            if pulls:
                from mulligan.ingest.langfuse.pull import pull

                pull(importer, store, since=since, advance=not dry_run)
            else:
                importer.add(recognise(named, readers, report.formats), crew)
                importer.assemble()
        imported = report.result(dry_run=dry_run, pulled=pulls)
        if mapping and dry_run:
            return imported.model_copy(update={"previews": previews(named, mapping)})
        if imported.rejected and not (readers or pulls):
            proposed, notes = proposals(named, imported.rejected)
            notes += imported.notes
            return imported.model_copy(update={"previews": proposed, "notes": notes})
        return imported

    def intake(self, *, redact: bool = False, progress: Progress | None = None) -> "Intake":
        """Where a server hands in live spans. `progress` is given each import that they make."""
        from mulligan.ingest.importer import Importer
        from mulligan.workspace.intake import Intake

        def importer() -> Importer:
            try:
                self.reread_settings()
            except MulliganError as error:  # A slip in an edit must not lose production's spans.
                intake.warn(f"spans are stored by the earlier settings. {error}")
            return Importer(store, self.settings, redact=redact)

        self.reread_settings()
        store, intake = self.made_store(), Intake(importer, progress or Progress())
        return intake

    def copy(self, target: str | Path) -> "Copied":
        """Copy the store, all or nothing, to an empty database's URL or a workspace's folder."""
        from mulligan.store.backends.places import named_place
        from mulligan.store.copy import copy_store

        return copy_store(self.store.database, named_place(str(target)))
