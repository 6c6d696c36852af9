"""The host side of the CUDA kernels. backend.py is the place to start reading."""
