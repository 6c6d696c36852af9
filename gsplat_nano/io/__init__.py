"""Reads and writes scenes, cameras, datasets, images and video."""
