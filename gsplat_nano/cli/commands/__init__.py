"""One file for each command. `--help` imports them all, so each imports the library lazily."""
