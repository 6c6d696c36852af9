"""Rotations, similarities, spherical harmonics and Morton order."""
