"""Comparing runs: grouping them, their statistics, tables and charts."""
