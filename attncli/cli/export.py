from pathlib import Path
from typing import Any

import click

from attncli.app.export import export
from attncli.cli.options import example, options_of, overwrite, plugin_files, quiet, typed
from attncli.search.settings import SearchSettings


@click.command(
    "export",
    epilog=example(
        "attn export --model starter --out model.onnx --int8", "attn caption a.jpg --model model.onnx"
    ),
)
@click.option("--model", metavar="RUN", help="A run, or `starter`. By default as for `attn caption`.")
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE.onnx")
@click.option("--int8", is_flag=True, help="Make the encoder 8-bit: a third of the size, twice the speed.")
@overwrite
@options_of(SearchSettings, skip=["sample", "temperature", "top_k", "top_p", "seed"])
@plugin_files
@quiet
def command(model: str | None, out: Path, int8: bool, overwrite: bool, **how: Any) -> None:
    """Write a model as one ONNX file, which runs without torch."""
    export(model, out, int8, overwrite, **typed(how))
