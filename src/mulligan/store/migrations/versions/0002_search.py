"""The index of words, and narrow indexes for lists and counts."""

from alembic import op

from mulligan.store.search.word_index import WordIndex

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        columns = ["number", "id", "model", "version", "reward"]
        op.create_index("ix_conversations_filters", "conversations", columns)
    else:
        # PostgreSQL's usual index holds no long text, and a model may invent any name for a tool.
        # It keeps large bodies out of the rows, so it does without the index for filters.
        op.drop_constraint("tools_pkey", "tools")
        op.execute("ALTER TABLE tools ADD EXCLUDE USING hash (name WITH =)")
    op.create_index("ix_conversations_started", "conversations", ["id", "started", "steps"])
    op.create_index("ix_findings_of_mode", "findings", ["mode", "dismissed", "conversation"])
    op.create_index("ix_findings_standing", "findings", ["conversation", "dismissed", "mode"])
    WordIndex(op.get_bind()).create()
