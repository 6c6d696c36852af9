"""Reduces the number of splats in a scene.

`pruning` selects splats, and is instant. `simplifying` merges them, in seconds, and then distils
the full scene into the result on a GPU, which looks best. `cleaning` removes only the splats that
do not belong.
"""
