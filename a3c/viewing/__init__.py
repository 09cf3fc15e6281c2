"""Watching an agent: the window, the overlay and videos."""
