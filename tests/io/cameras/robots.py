"""One made-up camera and its path, as the tools of robotics write them."""

import numpy as np
from scipy.spatial.transform import Rotation

K = [[60.5, 0, 30], [0, 70.25, 20], [0, 0, 1]]
D = (-0.25, 0.07, 0.0002, 1e-05)
CAMERA_TO_BODY = np.array([[0, -1, 0, -0.02], [1, 0, 0, -0.06], [0, 0, 1, 0.01], [0, 0, 0, 1]])

ROS = """image_width: 64
image_height: 48
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [60.5, 0, 30, 0, 70.25, 20, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.25, 0.07, 0.0002, 1e-05, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [50, 0, 31, 0, 0, 50, 21, 0, 0, 0, 1, 0]
"""
ROS1_ECHO = """header:
  seq: 7
  frame_id: "camera"
height: 48
width: 64
distortion_model: "plumb_bob"
D: [-0.25, 0.07, 0.0002, 1e-05, 0.0]
K: [60.5, 0.0, 30.0, 0.0, 70.25, 20.0, 0.0, 0.0, 1.0]
binning_x: 0
binning_y: 0
roi:
  x_offset: 0
  y_offset: 0
  height: 0
  width: 0
  do_rectify: False
---
"""
ROS2_ECHO = "height: 48\nwidth: 64\ndistortion_model: rational_polynomial\n" + "".join(
    f"{key}:\n" + "".join(f"- {value}\n" for value in values)
    for key, values in (("d", (*D, 0, 0, 0, 0)), ("k", np.ravel(K)))
)
KALIBR = """cam0:
  T_cam_imu:
  - [0.0, 1.0, 0.0, 0.06]
  - [-1.0, 0.0, 0.0, -0.02]
  - [0.0, 0.0, 1.0, -0.01]
  - [0.0, 0.0, 0.0, 1.0]
  camera_model: pinhole
  distortion_coeffs: [-0.25, 0.07, 0.0002, 1.0e-05]
  distortion_model: radtan
  intrinsics: [60.5, 70.25, 30, 20]
  resolution: [64, 48]
cam1:
  camera_model: pinhole
  distortion_coeffs: [0.1, 0.2, 0.3, 0.4]
  distortion_model: equidistant
  intrinsics: [40, 41, 31, 21]
  resolution: [64, 48]
"""
EUROC = """# General sensor definitions.
sensor_type: camera
T_BS:
  cols: 4
  rows: 4
  data: [0.0, -1.0, 0.0, -0.02,
         1.0, 0.0, 0.0, -0.06,
         0.0, 0.0, 1.0, 0.01,
         0.0, 0.0, 0.0, 1.0]
resolution: [64, 48]
camera_model: pinhole
intrinsics: [60.5, 70.25, 30, 20] #fu, fv, cu, cv
distortion_model: radial-tangential
distortion_coefficients: [-0.25, 0.07, 0.0002, 1e-05]
"""
OPENCV = """%YAML:1.0
---
image_width: 64
image_height: 48
cameraMatrix: !!opencv-matrix
   rows: 3
   cols: 3
   dt: d
   data: [ 6.05e+01, 0., 30., 0.,
       70.25, 20., 0., 0., 1. ]
distCoeffs: !!opencv-matrix
   rows: 5
   cols: 1
   dt: d
   data: [ -0.25, 0.07, 2.0e-04, 1.0e-05, 0. ]
"""
ORB_SLAM = """%YAML:1.0

Camera.type: "PinHole"
Camera1.fx: 60.5
Camera1.fy: 70.25
Camera1.cx: 30
Camera1.cy: 20
Camera1.k1: -0.25
Camera1.k2: 0.07
Camera1.p1: 0.0002
Camera1.p2: 1e-05
Camera.width: 64
Camera.height: 48
Viewer.PointSize:2
"""
CALIBRATIONS = {
    "ros": ROS,
    "ros1-echo": ROS1_ECHO * 2 + "header:\n  frame_id: [",  # stopped in the middle of a message
    "ros2-echo": ROS2_ECHO,
    "kalibr": KALIBR,
    "euroc": EUROC,
    "opencv": OPENCV,
    "orb-slam": ORB_SLAM,
}

TUM_HEADER = "# ground truth trajectory\n# timestamp tx ty tz qx qy qz qw\n"
EUROC_HEADER = (
    "#timestamp, p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], "
    "q_RS_z [], v_RS_R_x [m s^-1]\n"
)


def tum(cameras):
    rows = ([f"1305031102.17530{i}", *_pose(c.camera_to_world)] for i, c in enumerate(cameras))
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def euroc(cameras, extra_columns=9, camera_to_tracked=CAMERA_TO_BODY):
    lines = []
    for index, camera in enumerate(cameras):
        *position, x, y, z, w = _pose(camera.camera_to_world @ np.linalg.inv(camera_to_tracked))
        row = [1403636580838555641 + index, *position, w, x, y, z, *[0.5] * extra_columns]
        lines.append(",".join(map(str, row)) + "\n")
    return "".join(lines)


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def _pose(matrix):
    return [*matrix[:3, 3], *Rotation.from_matrix(matrix[:3, :3].copy()).as_quat()]
