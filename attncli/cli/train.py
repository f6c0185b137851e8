import shlex
from typing import Any

import click

from attncli.app.train import train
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
    from attncli.scoring.scores import headline

    run = train(**typed(settings))
    result, model = run.result, shlex.quote(str(run.path))
    best, picture = result["best"], shlex.quote(result.get("example") or "photo.jpg")
    terminal.say(f"Kept epoch {best['epoch']}: validation {headline(best)}.")
    if "constant" in result:
        terminal.say(f"The best constant caption gets {headline(result['constant'])}.")
    terminal.say(
        "Next:",
        f"  attn evaluate --model {model}",
        f"  attn visualize {picture} --model {model}",
        f"  attn caption {picture} --model {model}",
    )
