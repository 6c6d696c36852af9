"""Writes every kernel variant, as the board's compiler builds it, into a folder.

`pytest --board-ptx FOLDER` then runs the .ptx files on any newer GPU; the .sass files are to read.
"""

import hashlib
from pathlib import Path

import click

from gsplat_nano.backends.cuda.compile import OPTIONS, all_variants, source
from tests.nano.toolchain import assemble, board_ptx, disassemble

NEWER_GPU = (7, 0)  # one that runs this PTX asks for some variants of its own


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for variant in dict.fromkeys([*all_variants(), *all_variants(NEWER_GPU)]):
        text = source(variant)
        ptx = board_ptx(text, OPTIONS)
        kernels, cubin = assemble(ptx)
        stem = folder / hashlib.sha256(text.encode()).hexdigest()
        stem.with_suffix(".ptx").write_text(ptx)
        stem.with_suffix(".sass").write_text(disassemble(cubin))
        click.echo(f"{stem.name[:8]} {variant}")
        for name, kernel in kernels.items():
            click.echo(f"  {name:28} {kernel}")


if __name__ == "__main__":
    main()
