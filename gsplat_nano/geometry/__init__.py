"""Rotations, similarity transforms, spherical harmonics and Morton order."""
