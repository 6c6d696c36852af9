"""Plumbing: argument checks, atomic files and free memory."""
