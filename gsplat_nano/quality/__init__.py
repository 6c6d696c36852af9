"""Measures image quality (PSNR, SSIM and mean error) and frame time."""
