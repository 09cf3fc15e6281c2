"""Measurements behind docs/performance.md. Run each from the repository's root: python -m benchmarks.<name>"""
