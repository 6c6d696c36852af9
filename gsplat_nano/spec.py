"""The constants that define the picture. Both back ends read them from here."""

MIN_ALPHA = 1 / 255  # a splat is skipped at pixels where it is fainter
MAX_ALPHA = 0.99
DILATION = 0.3  # px², added to every projected covariance
# With antialiasing, this dilation comes nearest to supersampling: see bench/test_filters.py.
ANTIALIASED_DILATION = 0.1
FRUSTUM_MARGIN = 0.15  # of the image size; the projection's slope is held constant beyond it

# A pixel may stop once its transmittance is below this.
REFERENCE_MIN_TRANSMITTANCE = 1e-4
GPU_MIN_TRANSMITTANCE = 1 / 512

EXTENT_SIGMAS = 3.0  # a splat's extent, in standard deviations
THINNEST_AXIS = 1e-6  # of the longest; a flatter splat has no inverse covariance in float32

# Trainers leave out every splat that is nearer than their near plane. By default we draw these
# close splats too, with care: see docs/picture.md.
TRAINER_NEAR = 0.2
RADIUS_PER_TRAINER_NEAR = 20  # a small scene's is its radius over this
DEFAULT_NEAR_SHARE = 1 / 40  # of the trainer's
# A close splat fades as the camera enters it, between these Mahalanobis distances.
FADE_START_SIGMAS = 2.5
FADE_END_SIGMAS = 1.5
HORIZON_RAMP = 0.25  # a close splat is fully shortened once its horizon is in the picture
# Through a fisheye or a panorama, a close splat's standard deviation spans this angle at most.
WIDEST_SIGMA = 0.7  # radians
LEAST_BEND = 0.15  # in a panorama, a splat bends if its angular reach × tan(latitude) is more
POLE_RADIUS = 1e-3  # radians; nearer to a panorama's pole, a splat is stretched no more

TILE = 8  # pixels a side; statistics are counted by tile

MAX_IMAGE_SIDE = 16384
MAX_IMAGE_PIXELS = 8192 * 8192
MAX_SPLATS = 64_000_000  # the kernels sort indices of 26 bits
PHOTOGRAPH_SIDE = 1280  # by default, a dataset's are shrunk to this
FOV, FOV_RANGE = 60, (1, 150)  # of found views, in degrees across the longer side
POSED_FRAMES = 300  # by default, poses are found for at most this many pictures

# SSIM (Wang et al. 2004), for scores and for the training loss.
SSIM_WINDOW = 11
SSIM_SIGMA = 1.5
SSIM_C1 = 0.01**2
SSIM_C2 = 0.03**2

MAX_SH_DEGREE = 3
SH_C0 = 0.28209479177387814
SH_C1 = 0.4886025119029199
SH_C2 = (1.0925484305920792, 0.31539156525252005, 0.5462742152960396)
SH_C3 = (
    0.5900435899266435,
    2.890611442640554,
    0.4570457994644658,
    0.3731763325901154,
    1.445305721320277,
)

# PLY files have x right, y down and z forward. A writer for other axes turns the scene itself.
USUAL_UP = (0.0, -1.0, 0.0)
