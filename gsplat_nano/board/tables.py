"""Formats the JSON results of `doctor`, `bench` and `compare` as text tables.

It must not import numpy, because jetson/ uses it on machines that may lack it.
"""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Sequence

_NOT_SCORED = "not scored: there is too little memory to draw the whole scene"


def doctor_table(result: dict[str, Any]) -> str:
    rows = []
    for check in result["checks"]:
        rows.append((check["status"], check["name"], check["found"]))
        if check["fix"]:
            rows.append(("", "", f"Fix: {check['fix']}"))
    if not result.get("kernels"):
        return _columns(rows)
    form = "{name}|{registers}|{local_bytes} bytes"
    kernels = [form.format(**kernel).split("|") for kernel in result["kernels"]]
    return f"{_columns([('Kernel', 'Registers', 'Local memory'), *kernels])}\n\n{_columns(rows)}"


def bench_table(result: dict[str, Any]) -> str:
    return f"{_columns(_summary(result))}\n\n{_columns(_views(result['views']))}"


def comparison_table(result: dict[str, Any]) -> str:
    scores = "{psnr:.2f} dB|{ssim:.4f}|{mae:.2f}|{coverage:.0%}"
    rows = [["View", "PSNR", "SSIM", "Error of 255", "Coverage", ""]]
    for index, view in enumerate(result["views"]):
        note = "" if view["is_counted"] else "nearly empty"
        rows.append([view["name"] or str(index), *scores.format(**view).split("|"), note])
    table = _columns([*rows, ["Mean", *scores.format(**result).split("|"), ""]])
    return f"{table}\nScored on {result['scored']}." if result["scored"] else table


def _summary(result: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Scene", "{scene}: {splats:,} splats, SH degree {sh_degree}".format(**result)
    if result.get("antialiased"):
        yield "Filter", "antialiased, dilation {dilation:g}".format(**result)
    yield "Drawn by", result["device"] or "numpy, on the CPU"
    if jetson := result["jetson"]:
        yield "Board", f"{jetson['model']}, power mode {jetson['power_mode'] or 'unknown'}"
    yield "Frame rate", f"{result['fps']:.1f} FPS"
    if result.get("target_fps"):
        yield "In time", "{in_time:.1%} of the frames, for {target_fps:g} FPS".format(**result)
        yield "Detail", "about {max_splats:,} splats a frame".format(**result)
        score = "{psnr:.1f} dB against the whole scene" if result["psnr"] else _NOT_SCORED
        yield "Picture", score.format(**result)
    times = "median {median_ms:.2f} ms, 95th percentile {p95_ms:.2f} ms, over {frames:,} frames"
    yield "Frame time", times.format(**result)
    yield "Stages", ", ".join(f"{name} {ms:.2f} ms" for name, ms in result["stages_ms"].items())
    telemetry = result["telemetry"] or {}
    values = {**result, **telemetry}
    optional_rows = {
        "Peak memory": {
            "peak_process_mb": "process {:,.0f} MB",
            "gpu_mb": "GPU {:,.0f} MB",
            "peak_ram_mb": "whole board {:,.0f} MB",
        },
        "Power": {"mean_watts": "mean {:.1f} W", "peak_watts": "peak {:.1f} W"},
        "Temperature": {"peak_celsius": "peak {:.0f} C"},
        "GPU": {"mean_gpu_percent": "{:.0f}% busy", "mean_gpu_mhz": "mean clock {:.0f} MHz"},
    }
    for title, forms in optional_rows.items():
        if parts := [form.format(values[key]) for key, form in forms.items() if values.get(key)]:
            yield title, ", ".join(parts)
    if telemetry:
        verdicts = {True: "YES: check the cooling and the supply", False: "no", None: "unknown"}
        yield "Throttled", verdicts[telemetry["throttled"]]


def _views(views: list[dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    is_paced = "splats" in views[0]
    yield (
        "View",
        "Size",
        "Coverage",
        "Visible",
        "Median",
        *("Splats", "Drawn at", "PSNR") * is_paced,
    )
    for index, view in enumerate(views):
        yield (
            view["name"] or str(index),
            "{width}x{height}".format(**view),
            f"{view['coverage']:.0%}",
            f"{view['visible']:,}",
            f"{view['median_ms']:.2f} ms" if view["median_ms"] else "left out: nearly empty",
            *(_detail(view) if is_paced else ()),
        )


def _detail(view: dict[str, Any]) -> list[str]:
    forms = {
        "splats": "{splats:,}",
        "drawn_width": "{drawn_width}x{drawn_height}",
        "psnr": "{psnr:.1f} dB",
    }
    return [form.format(**view) if view[key] else "" for key, form in forms.items()]


def _columns(rows: Iterable[Sequence[str]]) -> str:
    # Names come from files, whose control characters must not reach the terminal.
    table = [["".join(c if c.isprintable() else " " for c in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)
