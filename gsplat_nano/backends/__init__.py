"""The two ways to draw one picture: numpy and CUDA."""
