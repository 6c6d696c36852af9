"""The `gsplat-nano` command. Its subcommand NAME is the click command NAME in cli/NAME.py.

`--help` imports every file here, so each imports the library inside its functions.
"""

from __future__ import annotations

import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from .. import __version__
from ..errors import SplatError, SplatWarning
from .messages import one_line


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _file_names() if self.get_command(ctx, name)]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _file_names():
            return None
        command = getattr(import_module(f".{name}", __name__), name, None)
        return command if isinstance(command, click.Command) else None

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", SplatWarning)
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click leaves quietly, as `| head` expects
            except click.UsageError as error:
                raise click.UsageError(one_line(error.format_message())) from None
            except (SplatError, OSError, MemoryError) as error:
                raise click.ClickException(one_line(_describe(error))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="gsplat-nano")
def main() -> None:
    """Draws 3D Gaussian Splatting captures on a Jetson Nano, any CUDA GPU, or the CPU.

    \b
    Examples:
      gsplat-nano demo -o demo.png
      gsplat-nano render scene.ply -o out.png
    """


def _file_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"Out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    over_any_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    click.echo(f"{over_any_bar}Warning: {one_line(str(message))}", err=True)
