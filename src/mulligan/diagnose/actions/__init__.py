"""Gold Action Recall on logged conversations, and an audit of its classifier."""
