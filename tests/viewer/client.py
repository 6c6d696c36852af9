"""A viewer on loopback, and a script in place of its page."""

import io
import json
import signal
from contextlib import closing, contextmanager

import numpy as np
from PIL import Image
from websockets.sync.client import connect

import gsplat_nano as gn
from gsplat_nano.viewer.protocol import camera_fields
from gsplat_nano.viewer.scenes import ServedScenes
from gsplat_nano.viewer.server import serving
from gsplat_nano.views import viewpoints_of

PATIENCE = 60


@contextmanager
def viewer(scenes, cameras, backend="numpy", host="127.0.0.1", port=0, up=None, **options):
    served = ServedScenes(scenes, viewpoints_of(scenes[0], cameras, up), backend, **options)
    with closing(served), serving(served, host, port) as listening:
        yield listening


@contextmanager
def connected(url, **options):
    with connect(url.replace("http", "ws", 1), max_size=None, **options) as connection:
        yield Client(connection)


def viewers_renderer(scene, backend="numpy"):
    """It draws what the viewer shows."""
    return gn.Renderer(scene.with_antialiasing(), backend)


def pixels(file):
    with Image.open(io.BytesIO(file)) as image:
        return np.asarray(image)


def view(camera, serial=0, **fields):
    defaults = {"scene": 0, "mode": "color", "time": 0, "camera": camera_fields(camera)}
    return {"serial": serial, **defaults, **fields}


def heed_ctrl_c():
    """A `preexec_fn` for a viewer's process. The children of a background job ignore SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Client:
    def __init__(self, connection):
        self.connection = connection
        self.hello, _ = self.receive()

    def send(self, kind, **fields):
        self.connection.send(json.dumps({"kind": kind, **fields}))

    def receive(self, timeout=PATIENCE, confirm=True):
        line, _, file = self.connection.recv(timeout).partition(b"\n")
        message = json.loads(line)
        if message["kind"] == "frame" and confirm:
            self.send("shown")
        return message, file

    def ask(self, kind, **fields):
        self.send(kind, **fields)
        return self.receive()

    def sharp_frame(self):
        while True:
            message, file = self.receive()
            if message["sharp"]:
                return message, pixels(file)
