"""Runs the benchmarks, interleaved, and reports each as a ratio."""
