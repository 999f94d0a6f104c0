"""Benchmark → trials. It needs a benchmark file and nothing else."""
