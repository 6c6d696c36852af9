"""Finds where in a scene a photograph was taken.

`tracking` refines a close pose, and alone decides whether it is right. `search` proposes poses for
it to try: `faces` and `features` describe the photograph, and `proposals` match it and solve PnP.
"""
