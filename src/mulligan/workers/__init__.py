"""Spreading batches over processes or a cluster. Workers only compute; the caller alone stores."""
