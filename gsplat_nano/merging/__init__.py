"""Replaces clusters of neighbouring splats with single splats, on the CPU.

`flat` does so once, to shrink a scene. `tree` does so again and again, for its levels of detail.
"""
