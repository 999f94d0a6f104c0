"""Reading words for their meaning."""
