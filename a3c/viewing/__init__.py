"""Ways to look at play and learning: a window, videos and charts."""
