"""General helpers: argument checks, atomic file writes and free memory."""
