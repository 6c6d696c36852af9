"""The machine that draws: what it is, whether it works, and how fast."""
