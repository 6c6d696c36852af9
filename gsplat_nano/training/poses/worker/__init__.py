"""COLMAP's structure from motion (Schönberger and Frahm 2016), as the program that sfm.py runs."""
