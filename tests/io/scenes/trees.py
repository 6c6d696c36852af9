"""A plain check of a hierarchy, which shares no code with the reader's."""

import numpy as np


def assert_is_a_tree(scene):
    tree, leaves = scene.hierarchy, len(scene)
    inner = len(tree.errors)
    assert sorted(tree.children.tolist()) == list(range(leaves + inner))
    assert tree.appearance.shape == (inner, *scene.appearance.shape[1:])
    for values in tree[:7]:
        assert len(values) == inner and values.dtype == np.float32 and np.isfinite(values).all()

    def leaves_and_height(node):
        if node < leaves:
            return 1, 1
        start, stop = tree.first_child[node - leaves : node - leaves + 2].tolist()
        assert 2 <= stop - start <= 8
        counts, heights = zip(*map(leaves_and_height, tree.children[start:stop].tolist()))
        return sum(counts), 1 + max(heights)

    counts, heights = zip(*map(leaves_and_height, tree.roots.tolist()))
    assert (sum(counts), max(heights)) == (leaves, tree.height)
