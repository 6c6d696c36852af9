"""Makes a scene small: instantly by selection, quickly by merging, and best by fitting."""
