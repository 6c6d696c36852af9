"""Real-time 3D Gaussian Splatting on a Jetson Nano or any CUDA GPU, without PyTorch."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.5.2"

# Each name is imported at first use, because the board's CPU is slow. Type checkers and editors
# read the first branch instead. tests/test_public_api.py keeps the two in step.
if TYPE_CHECKING:
    from .backends.reference.probe import Probe as Probe
    from .backends.reference.probe import ProbedSplat as ProbedSplat
    from .backends.request import FrameStats as FrameStats
    from .backends.request import PacedStats as PacedStats
    from .board.reports import benchmark as benchmark
    from .board.reports import doctor as doctor
    from .camera import Camera as Camera
    from .demo import demo_camera as demo_camera
    from .demo import demo_scene as demo_scene
    from .errors import CudaUnavailableError as CudaUnavailableError
    from .errors import SplatError as SplatError
    from .errors import SplatWarning as SplatWarning
    from .geometry.transforms import transform_matrix as transform_matrix
    from .hierarchy import Hierarchy as Hierarchy
    from .io.cameras import load_cameras as load_cameras
    from .io.cameras import save_cameras as save_cameras
    from .io.cameras import to_dataset_frame as to_dataset_frame
    from .io.cameras.calibration import load_calibration as load_calibration
    from .io.cameras.saved import saved_cameras as saved_cameras
    from .io.cameras.trajectory import save_trajectory as save_trajectory
    from .io.colormaps import colorize_depth as colorize_depth
    from .io.datasets import Dataset as Dataset
    from .io.datasets import load_dataset as load_dataset
    from .io.footage import Footage as Footage
    from .io.footage import Shot as Shot
    from .io.footage import open_footage as open_footage
    from .io.images import save_depth as save_depth
    from .io.images import save_image as save_image
    from .io.images import to_rgba as to_rgba
    from .io.scenes import load as load
    from .io.scenes import save as save
    from .io.scenes.preparing import prepare_file as prepare_file
    from .io.sources import archive_members as archive_members
    from .io.video import save_video as save_video
    from .joining import join as join
    from .localization.localizer import Localizer as Localizer
    from .localization.localizer import Location as Location
    from .merging.tree import prepare as prepare
    from .motion import Motion as Motion
    from .provenance import Provenance as Provenance
    from .quality.comparison import Comparison as Comparison
    from .quality.comparison import ViewScore as ViewScore
    from .quality.comparison import compare as compare
    from .renderer import RGBD as RGBD
    from .renderer import Renderer as Renderer
    from .renderer import Views as Views
    from .scene import Scene as Scene
    from .shrink.cleaning import clean as clean
    from .shrink.pruning import prune as prune
    from .shrink.simplifying import simplify as simplify
    from .training import train as train
    from .training.loop import Interrupted as Interrupted
    from .training.poses import EstimatedPoses as EstimatedPoses
    from .training.poses import estimate_poses as estimate_poses
    from .viewer.launch import Viewer as Viewer
    from .viewer.launch import view as view
    from .views import find_cameras as find_cameras
    from .views.film import camera_path as camera_path
    from .views.upright import upright as upright
    from .views.upright import upright_matrix as upright_matrix
else:
    _NAMES_IN_MODULE = {
        "backends.reference.probe": ["Probe", "ProbedSplat"],
        "backends.request": ["FrameStats", "PacedStats"],
        "board.reports": ["benchmark", "doctor"],
        "camera": ["Camera"],
        "demo": ["demo_camera", "demo_scene"],
        "errors": ["CudaUnavailableError", "SplatError", "SplatWarning"],
        "geometry.transforms": ["transform_matrix"],
        "hierarchy": ["Hierarchy"],
        "io.cameras": ["load_cameras", "save_cameras", "to_dataset_frame"],
        "io.cameras.calibration": ["load_calibration"],
        "io.cameras.saved": ["saved_cameras"],
        "io.cameras.trajectory": ["save_trajectory"],
        "io.colormaps": ["colorize_depth"],
        "io.datasets": ["Dataset", "load_dataset"],
        "io.footage": ["Footage", "Shot", "open_footage"],
        "io.images": ["save_depth", "save_image", "to_rgba"],
        "io.scenes": ["load", "save"],
        "io.scenes.preparing": ["prepare_file"],
        "io.sources": ["archive_members"],
        "io.video": ["save_video"],
        "joining": ["join"],
        "localization.localizer": ["Localizer", "Location"],
        "merging.tree": ["prepare"],
        "motion": ["Motion"],
        "provenance": ["Provenance"],
        "quality.comparison": ["Comparison", "ViewScore", "compare"],
        "renderer": ["RGBD", "Renderer", "Views"],
        "scene": ["Scene"],
        "shrink.cleaning": ["clean"],
        "shrink.pruning": ["prune"],
        "shrink.simplifying": ["simplify"],
        "training": ["train"],
        "training.loop": ["Interrupted"],
        "training.poses": ["EstimatedPoses", "estimate_poses"],
        "viewer.launch": ["Viewer", "view"],
        "views": ["find_cameras"],
        "views.film": ["camera_path"],
        "views.upright": ["upright", "upright_matrix"],
    }
    _MODULE_OF_NAME = {name: module for module, names in _NAMES_IN_MODULE.items() for name in names}
    __all__ = sorted(_MODULE_OF_NAME)

    def __getattr__(name):
        if name not in _MODULE_OF_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f".{_MODULE_OF_NAME[name]}", __name__), name)

    def __dir__():
        return __all__
