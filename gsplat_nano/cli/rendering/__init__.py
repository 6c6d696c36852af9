"""The work of the `render` command."""
