import shlex
from typing import Any

import click

import attncli
from attncli.base import terminal
from attncli.cli.options import example, options_of, plugin_files, plugin_options, quiet, typed
from attncli.training.settings import Settings


@click.command(
    "train",
    epilog=example(
        "attn train --data my-pictures/",
        "attn train --encoder vgg16 --attention soft --decoder gru -o encoder.grid=14",
        "attn train --resume runs/my-run",
    ),
)
@click.option(
    "--out", type=click.Path(), metavar="RUN", help="The run's folder. By default a new one in runs/."
)
@click.option("--resume", type=click.Path(), metavar="RUN", help="Continue a run that was stopped.")
@click.option("--config", type=click.Path(), metavar="FILE", help="Repeat a run from its config.json.")
@plugin_options
@options_of(Settings)
@plugin_files
@quiet
def command(**settings: Any) -> None:
    """Train a captioner on your pictures."""
    run = attncli.train(**typed(settings))
    best, model = run.result["best"], shlex.quote(str(run.path))
    terminal.say(
        f"Kept epoch {best['epoch']}: validation BLEU-4 {best['bleu4']:.1f}, CIDEr {best['cider']:.1f}.",
        "Next:",
        f"  attn evaluate --model {model}",
        f"  attn caption photo.jpg --model {model}",
        f"  attn visualize photo.jpg --model {model}",
    )
