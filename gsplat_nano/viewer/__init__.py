"""Shows scenes in a browser, with every frame drawn on this machine."""
