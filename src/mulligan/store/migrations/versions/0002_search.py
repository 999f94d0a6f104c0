"""The index of words, and narrow indexes for lists and counts."""

from alembic import op

from mulligan.store.word_index import WordIndex

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_index(
        "ix_conversations_filters", "conversations", ["number", "id", "model", "version", "reward"]
    )
    op.create_index("ix_conversations_started", "conversations", ["id", "started", "steps"])
    op.create_index("ix_findings_of_mode", "findings", ["mode", "dismissed", "conversation"])
    op.create_index("ix_findings_standing", "findings", ["conversation", "dismissed", "mode"])
    WordIndex(op.get_bind()).create()
