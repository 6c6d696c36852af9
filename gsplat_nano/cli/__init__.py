"""The `gsplat-nano` command. Its subcommand NAME is the click command NAME in commands/NAME.py."""

from __future__ import annotations

import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from .. import __version__
from ..errors import SplatError, SplatWarning
from . import commands
from .messages import one_line


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(ctx):
            return None
        return getattr(import_module(f".{name}", commands.__name__), name)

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


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"Out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    over_any_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
    click.echo(f"{over_any_bar}Warning: {one_line(str(message))}", err=True)
