"""How good a picture is, and how fast it is drawn."""
