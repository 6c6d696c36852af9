"""Queues passes as graphs, and talks to the kernels through a mailbox in the host's memory."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ...camera import Camera
from ..draws import SceneObject
from ..settings import Settings
from .buffers import Buffers
from .compile import SORT
from .device import Device, Work
from .lens import RayTables, lens_struct
from .precision import can_use_fp16
from .records import Records
from .stages import Plan, Stages, in_turn
from .structs import DEMAND, FRAME, POSE

MAILBOX_PLACES = 16  # passes that can be queued at once
_MOST_GRAPHS = 16 * MAILBOX_PLACES
_PROBE_BLOCKS_PER_MULTIPROCESSOR = 32
_NO_DEMAND = bytes(DEMAND.size)


def usable_multiprocessors(device: Device) -> int:
    """How many multiprocessors the device's stream reaches."""
    numbers = 2 * device.multiprocessors  # their numbering has gaps
    is_used = device.upload(np.zeros(numbers, np.uint32))
    blocks = _PROBE_BLOCKS_PER_MULTIPROCESSOR * device.multiprocessors
    device.kernel(SORT, "mark_multiprocessors")(blocks, is_used, np.uint32(numbers))
    return max(1, int(device.download(is_used).sum()))


class Pipeline:
    """The mailbox holds a Demand, which the kernels fill in, and then a place for each Frame."""

    def __init__(
        self,
        device: Device,
        objects: Sequence[SceneObject],
        settings: Settings,
        memory_budget: int | None,
    ) -> None:
        self._device = device
        self.multiprocessors = multiprocessors = usable_multiprocessors(device)
        fp16 = can_use_fp16({each.scene for each in objects}, device.compute_capability)
        self.records = Records(objects, multiprocessors)
        self.buffers = Buffers(device, self.records, multiprocessors, memory_budget)
        self.stages = Stages(device, self.records, self.buffers, fp16)
        self._grids = self.buffers.grids(1)
        self.ray_tables = RayTables(device)

        mailbox, self._mailbox_address = device.mailbox(DEMAND.size + MAILBOX_PLACES * FRAME.size)
        self._demand = DEMAND.type.from_buffer(mailbox)
        self._demand_bytes = mailbox.data[: DEMAND.size]
        self._posted = (FRAME.type * MAILBOX_PLACES).from_buffer(mailbox, DEMAND.size)
        self._queued = 0
        self._graphs: dict[tuple[int, Plan], Work] = {}
        self._blank_frame = FRAME(
            demand=self._mailbox_address,
            slots_per_layer=self.records.slots_per_layer,
            background=settings.background,
            multiprocessors=multiprocessors,
            near=settings.near or 0,
            squeezed_below=settings.squeezed_below,
            first_key_bits=int(settings.sort_depth(np.float32(settings.near or 0)).view(np.uint32)),
        )
        self.begin_frame()

    def prepare(self) -> None:
        """Builds the drawing kernels now, so that a GPU which cannot says so at once."""
        self._graph(0, Plan(notes_cover=bool(self.records.levels)))

    def frame_of(self, camera: Camera, time: float) -> Any:
        """A FRAME for one view. The caller adds the outputs, the panel and the viewports."""
        frame = FRAME.type.from_buffer_copy(self._blank_frame)
        frame.world_to_camera = POSE.type.from_buffer_copy(camera.world_to_camera.tobytes())
        frame.time, frame.lens = time, lens_struct(camera.projection)
        return frame

    def begin_frame(self) -> None:
        if self._queued:  # an interrupted frame
            self.wait()
        self._demand_bytes[:] = _NO_DEMAND

    def launch(self, frame: Any, plan: Plan) -> int:
        """Queues a pass, and says which place of the mailbox it took."""
        place = self._post(frame, plan)
        self._graph(place, plan)()
        return place

    def stages_of(self, frame: Any, plan: Plan) -> dict[str, Work]:
        """A pass's stages, for the caller to run before the next wait."""
        return self.stages.of(plan, self._address(self._post(frame, plan)))

    def wait(self) -> Any:
        """Finishes the queued passes. Gives their DEMAND, valid until the next frame begins."""
        self._device.synchronize()
        self._queued = 0
        return self._demand

    def hold_chunks(self, chunks: int) -> None:
        self._graphs.clear()  # they hold the old addresses
        self.buffers.hold_chunks(chunks)

    def hold_room(self, room: int) -> None:
        """For each object's cut. The GPU must be idle."""
        self._graphs.clear()
        self.buffers.hold_room(room)
        self._blank_frame.slots_per_layer = self.records.slots_per_layer

    def hold_layers(self, needed: int, wanted: int) -> int:
        """Makes room for up to `wanted` in a pass, and says how many. The GPU must be idle."""
        if (layers := self.buffers.layers_that_fit(needed, wanted)) > self.buffers.layers:
            self._graphs.clear()
            self.buffers.hold_layers(needed, layers)
        return min(layers, self.buffers.layers)

    def _post(self, frame: Any, plan: Plan) -> int:
        if self._queued == MAILBOX_PLACES:
            self.wait()
        frame.blend_limit, frame.chunk_capacity = self.buffers.blend_limit, self.buffers.chunks
        frame.sorts_top_digit = plan.sorts_top_digit
        frame.long_tile_capacity = self._grids.long_tile_capacity * plan.splits_long_tiles(
            self._grids
        )
        place = self._queued
        self._posted[place] = frame
        self._queued += 1
        return place

    def _address(self, place: int) -> int:
        return self._mailbox_address + DEMAND.size + place * FRAME.size

    def _graph(self, place: int, plan: Plan) -> Work:
        if (graph := self._graphs.get((place, plan))) is None:
            if len(self._graphs) >= _MOST_GRAPHS:
                self._device.synchronize()
                self._graphs.clear()
            stages = self.stages.of(plan, self._address(place))
            graph = self._graphs[place, plan] = self._device.record(in_turn([*stages.values()]))
        return graph
