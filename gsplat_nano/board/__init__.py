"""Identifies the machine, checks that it can draw (`doctor`), and measures its speed (`bench`)."""
