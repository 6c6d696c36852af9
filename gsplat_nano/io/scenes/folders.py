"""Finds the one scene that a folder or an archive holds, and never guesses between several."""

from __future__ import annotations

import posixpath
import re
from contextlib import suppress
from itertools import chain, islice
from typing import Callable, Iterable, Iterator

from ...errors import SplatError
from ..sources import Address, Folder, Source, SourceLike, first_bytes, resolve
from ..sources.cache import Refused, Unreachable
from . import gltf_extension, ply_container, zip_container

_SUFFIX = r"\.(?:ply|compressed\.ply|splat|spz|sog)"
_SCENE_FILE = re.compile(rf".*{_SUFFIX}|.*meta\.json", re.IGNORECASE)
_GLTF_FILE = re.compile(r".*\.(glb|gltf)", re.IGNORECASE)
_UNSUPPORTED_FORMAT = re.compile(r".*\.(ksplat|lcc2?|splatv|glb|gltf|usdz)", re.IGNORECASE)
_SKY = re.compile(r"(env|environment|sky|skybox|background)\..*", re.IGNORECASE)

# Where trainers put each checkpoint: Inria and STG, gsplat, Brush.
_CHECKPOINTS = (
    ("point_cloud/", r"iteration_(\d+)"),
    ("", r"iteration_(\d+)"),
    ("ply/", rf"point_cloud_(\d+){_SUFFIX}"),
    ("", rf"point_cloud_(\d+){_SUFFIX}"),
    ("", rf"export_(\d+){_SUFFIX}"),
)
_USUAL_CHECKPOINT = re.compile(r"(point_cloud|point_cloud_\d+|export_\d+)\.ply", re.IGNORECASE)

DEFORMATION_FIELD = (
    "holds only the canonical splats of a deformation-field model, which may match no instant: "
    "the neural network that moves them ({}) is not read."
)

_ABSENT = (FileNotFoundError, Refused, Unreachable)
_MAX_FOLDERS, _MAX_DEPTH = 2000, 50
_MAX_SHOWN = 5
_HEADER_BYTES = 1 << 16


def find_scene_file(source: SourceLike) -> Source:
    """`source` itself if it is a scene. In a folder or an archive, the scene that it holds."""
    address = Address.parse(source)
    if address.local_path:
        found = resolve(address)
    elif address.is_archive:
        return resolve(scene_in_folder(address))
    elif address.member:
        from ..sources.archive import IsAFolder

        try:
            return resolve(address)
        except IsAFolder:
            return resolve(scene_in_folder(address))
    else:
        found = _on_a_server(address)
    if found.path.is_dir():
        return resolve(scene_in_folder(address))
    if zip_container.is_plain_archive(found.path):
        return resolve(scene_in_folder(Address(address.location, "")))
    return found


def scene_in_folder(folder: Address) -> Address:
    """Where the one scene of a folder or an archive is. Nothing is unpacked."""
    scene = _Search(folder).only_scene()
    if network := deformation_network_of(scene):
        raise SplatError(
            f"{scene} {DEFORMATION_FIELD.format(network)} Export a PLY for each instant with the "
            "trainer, or name this file to load it as it is."
        )
    return scene


def deformation_network_of(scene: Address) -> str | None:
    """The file name of the network that a deformation-field trainer saved with this checkpoint."""
    checkpoint = scene / ".."
    if not (
        re.search(r"iteration_\d+$", checkpoint.file_name) and Folder(checkpoint).can_be_listed
    ):
        return None
    # The places that 4DGS and Deformable-3DGS use.
    paths = ("deformation.pth", f"../../deform/{checkpoint.file_name}/deform.pth")
    return next((found.file_name for found in map(Folder(checkpoint).find, paths) if found), None)


def _on_a_server(address: Address) -> Source:
    """A server's folders cannot be listed, so only a SOG's is found: by its JSON file's name."""
    try:
        return resolve(address)
    except _ABSENT:
        if not any(kind.fullmatch(address.file_name) for kind in (_SCENE_FILE, _GLTF_FILE)):
            for name in ("lod-meta.json", "meta.json"):
                with suppress(*_ABSENT):
                    return resolve(address / name)
        raise


class _Search:
    """A search for scenes in one folder or archive.

    Paths are relative to the folder that was named. Those of subfolders end in a slash.
    """

    def __init__(self, address: Address) -> None:
        self._folder = Folder(address)
        self._searched: set[str] = set()

    def only_scene(self) -> Address:
        place = self._folder.address
        # A file that cannot be read is found too, so that the refusal names its format.
        kinds = (
            self._scene_files_in,
            self._gltf_files_in,
            self._unsupported_files_in,
            self._skies_in,
        )
        scenes = list(
            islice(_first_non_empty(self._scenes_under("", kind) for kind in kinds), _MAX_SHOWN + 1)
        )
        if len(scenes) > 1:
            shown = ", ".join(scenes[:_MAX_SHOWN]) + ", ..." * (len(scenes) > _MAX_SHOWN)
            how = f", as in {place / scenes[0]}" if place.member is not None else ""
            raise SplatError(f"{place} holds several scene files ({shown}). Name one of them{how}.")
        if not scenes:
            others = "".join(
                f" ({path} is a point cloud or a mesh, not splats)"
                for path in self._folder.glob("*.ply")[:1]
                if first_bytes(place / path, 1)
            )
            raise SplatError(
                f"{place} holds no scene{others}. A trainer writes its splats to "
                "point_cloud/iteration_N/point_cloud.ply; name the folder above that, or a file."
            )
        return place / scenes[0]

    def _scenes_under(self, folder: str, files_in: Callable[[str], Iterable[str]]) -> Iterator[str]:
        """The last checkpoint, else a streamed SOG, else what `files_in` finds here and below."""
        self._searched.add(folder)
        if len(self._searched) > _MAX_FOLDERS or folder.count("/") > _MAX_DEPTH:
            raise SplatError(
                f"{self._folder.address} holds too many folders to search. Name the scene's own."
            )
        paths = self._paths_in(folder)
        subfolders = filter(self._folder.is_folder, paths)
        below = (found for path in subfolders for found in self._scenes_under(f"{path}/", files_in))
        # In the folder that the user named, its own files win over those of its subfolders.
        # In a whole archive, all files count equally.
        is_named = not folder and self._folder.address.member != ""
        files = (
            _first_non_empty([files_in(folder), below])
            if is_named
            else chain(files_in(folder), below)
        )
        return _first_non_empty(
            [self._last_checkpoint(folder), self._streamed_scenes(folder, paths), files]
        )

    def _scene_files_in(self, folder: str) -> Iterator[str]:
        paths = self._paths_in(folder)
        scenes = [path for path in _named(_SCENE_FILE, paths) if not _named(_SKY, [path])]
        arrays = [path for path in paths if path.lower().endswith(".npz")]
        return _first_non_empty([self._with_splats(scenes), self._with_splats(arrays)])

    def _gltf_files_in(self, folder: str) -> Iterator[str]:
        """They count only if there is no other scene, of which they are usually an export."""
        return self._with_splats(_named(_GLTF_FILE, self._paths_in(folder)))

    def _unsupported_files_in(self, folder: str) -> list[str]:
        return _named(_UNSUPPORTED_FORMAT, self._paths_in(folder))[:1]

    def _skies_in(self, folder: str) -> Iterator[str]:
        """Files such as sky.ply, which count only if there is no other scene."""
        return self._with_splats(_named(_SCENE_FILE, _named(_SKY, self._paths_in(folder))))

    def _last_checkpoint(self, folder: str) -> Iterator[str]:
        for subfolder, pattern in _CHECKPOINTS:
            by_step: dict[int, list[str]] = {}
            for path in self._paths_in(folder, subfolder):
                if match := re.fullmatch(pattern, posixpath.basename(path), re.IGNORECASE):
                    by_step.setdefault(int(match[1]), []).append(path)
            for step in sorted(by_step, reverse=True):  # the last folder may be empty
                if scenes := [s for path in by_step[step] for s in self._checkpoint_scenes(path)]:
                    yield from _named(_USUAL_CHECKPOINT, scenes) or scenes
                    return

    def _checkpoint_scenes(self, path: str) -> Iterable[str]:
        if not self._folder.is_folder(path):
            return [path]
        usual = _named(_USUAL_CHECKPOINT, self._paths_in(f"{path}/"))
        return usual or self._scenes_under(f"{path}/", self._scene_files_in)

    def _streamed_scenes(self, folder: str, paths: list[str]) -> Iterator[str]:
        """The lod-meta.json, if any. The other files in its folder are its chunks."""
        indexes = [path for path in paths if path.lower().endswith("lod-meta.json")]
        if not indexes and self._folder.glob("[0-9]_[0-9]*/meta.json", folder):
            raise SplatError(
                f"{self._folder.address / folder} holds chunks of a streamed SOG, and not its "
                "lod-meta.json. Copy the whole folder."
            )
        yield from indexes

    def _with_splats(self, paths: Iterable[str]) -> Iterator[str]:
        for path in paths:
            if not self._folder.is_folder(path) and _may_hold_splats(self._folder.address / path):
                yield path

    def _paths_in(self, folder: str, subfolder: str = "") -> list[str]:
        return self._folder.glob(f"{subfolder}*", folder)


def _first_non_empty(groups: Iterable[Iterable[str]]) -> Iterator[str]:
    """The first group that is not empty. Later ones are never started."""
    for group in map(iter, groups):
        if first := next(group, None):
            yield first
            yield from group
            return


def _named(pattern: re.Pattern[str], paths: list[str]) -> list[str]:
    return [path for path in paths if pattern.fullmatch(posixpath.basename(path))]


def _may_hold_splats(address: Address) -> bool:
    """False for the point clouds, meshes and tables of a dataset. A damaged scene still counts."""
    name = address.file_name.lower()
    if not name.endswith((".ply", ".json", ".npz", ".glb", ".gltf")):
        return True
    start = first_bytes(address, _HEADER_BYTES)
    if start is None:
        return False
    if name.endswith(".json"):
        return b'"means"' in start
    if _GLTF_FILE.fullmatch(name):
        return gltf_extension.EXTENSION.encode() in start
    if name.endswith(".npz"):
        return bool(re.search(rb"(means|scales|quats|opacities|colors|sh)\.npy", start[:64]))
    header, is_whole, _ = start.partition(b"end_header")
    return not (ply_container.MAGIC.match(start) and is_whole) or b"scale_" in header
