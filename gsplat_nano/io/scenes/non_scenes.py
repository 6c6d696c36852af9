"""Recognises files that are not readable scenes, so that the error can say what they are."""

from __future__ import annotations

import re

TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
WEB_PAGE = TEXT_START + rb"<(?i:!doctype|html|head|body|\?xml|!--|script|meta )"

_EXPORT = "Export the splats as PLY, compressed PLY, .splat, SPZ, SOG or glTF."
_CONVERT = "which is not read. Convert it to PLY with splat-transform."
_KSPLAT = f"is a .ksplat of GaussianSplats3D, {_CONVERT}"
_LCC = f"belongs to a scene in XGRIDS's LCC format, {_CONVERT}"
_CHECKPOINT = f"is a training checkpoint, which is not read. {_EXPORT}"
_VIDEO = "is a video, not a scene. Find its frames' poses with COLMAP, then use `train`."
_PICTURE = "is a picture, not a scene."
_POINTS = "is a mesh or a point cloud, not splats."

# A .splat may start with any float, so a signature of under four bytes could match one by chance.
_BY_SIGNATURE = {
    rb"version https://git-lfs": "is a Git LFS pointer, not the file itself. Run `git lfs pull`.",
    WEB_PAGE: (
        "is a web page (HTML or XML), not a scene: a download saved an error or sign-in page. "
        "Use the link to the raw file."
    ),
    rb"NGSP[\x01-\x03]\0\0\0": (
        "is an SPZ that is not gzipped, as its version must be: a browser or a server may have "
        "unpacked it. Pack it with `gzip -c FILE > scene.spz`."
    ),
    rb"\0\x01\0\0[^\0]\0\0\0[^\0]\0\0\0": _KSPLAT,
    rb"\x4b\x67\0\0": f"is a .splatv, which is not read. {_EXPORT}",
    rb"PXR-USDC|#usda": f"is USD, which is not read. {_EXPORT}",
    rb"\x89PNG|\xff\xd8\xff[\xdb\xe0\xe1]|GIF8[79]a|II\*\0\x08\0|MM\0\*\0\0": _PICTURE,
    rb"RIFF....WEBP": "is a WebP picture. If it is a part of a SOG, name the meta.json beside it.",
    rb"....ftyp(?:hei[cx]|mif1|avif)": _PICTURE,
    rb"....ftyp|\x1a\x45\xdf\xa3|RIFF....AVI ": _VIDEO,
    rb"LASF|ASTM-E57|# \.PCD|Kaydara FBX": _POINTS,
    rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh.1AY|\x28\xb5\x2f\xfd|.{257}ustar": (
        "is an archive, but not a zip. Unpack it first."
    ),
    rb"\x80\x02\x8a\x0a\x6c\xfc": _CHECKPOINT,
    rb"\x93NUMPY": "is a single numpy array. Save all of a scene's arrays in one .npz.",
    rb"%PDF-": "is a PDF document, not a scene.",
    rb"\0\x05\x16\x07\0\x02": "is a note that macOS left. Name the file without '._' in front.",
}
# Formats with no signature, or with that of JSON or zip.
_BY_NAME = {
    r".*\.ksplat": _KSPLAT,
    r".*\.lcc2?|(data|index|shcoef|environment)\.bin": _LCC,
    r".*\.usdz": f"is USD, which is not read. {_EXPORT}",
    r".*\.(ckpt|pth?|safetensors|psht)": _CHECKPOINT,
    r".*\.(obj|stl|xyz)|points3d\.(bin|txt)": _POINTS,
    r"(cameras|images)\.(bin|txt)": "holds COLMAP's cameras, not a scene. Give it as the cameras.",
}


def known_by_signature(start: bytes) -> str | None:
    return next((v for k, v in _BY_SIGNATURE.items() if re.match(k, start, re.DOTALL)), None)


def known_by_name(file_name: str) -> str | None:
    return next((v for k, v in _BY_NAME.items() if re.fullmatch(k, file_name.lower())), None)


def is_text(start: bytes) -> bool:
    return not re.search(rb"[^\s -~]", start)


def describe_unknown(start: bytes) -> str:
    if not start.strip(b"\0"):
        return "starts with nothing but zeros: its download or copy never finished. Fetch it again."
    if is_text(start):
        words = " ".join(start.decode().split())[:40]
        return f"is text that starts with '{words}', like no scene format that is read. {_EXPORT}"
    return f"is in no scene format that is read. Only a .splat is known by its name. {_EXPORT}"
