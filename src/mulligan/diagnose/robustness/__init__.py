"""How much of a pass rate survives changed names, descriptions, wording and tool results."""
