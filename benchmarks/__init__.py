"""Benchmarks, whose results are in docs/performance.md and docs/quality.md.

Run one from the checkout as `python -m benchmarks.performance.NAME DATA_DIRECTORY`, or as `benchmarks.quality.NAME`.
"""
