"""From settings to a run that is ready for the loop."""

import importlib.util
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import torch

from attncli import runs
from attncli.api import Problem, Source
from attncli.base import terminal
from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.files import remove_partials, write_atomically, write_json
from attncli.base.prefetch import chunks
from attncli.data.corpus import SPLITS, Corpus, Item, load_corpus
from attncli.data.formats import choose_dataset
from attncli.data.text import UNKNOWN, Vocabulary
from attncli.model.decoding import Decoding
from attncli.model.features import inputs_for
from attncli.model.network import Network
from attncli.model.saved import load_model, load_tensors
from attncli.model.vision import Vision
from attncli.training.distributed import Group, joined
from attncli.training.loop import Position, Trainer
from attncli.training.settings import Settings

_PROBLEMS_SHOWN = 20
_SAMPLE = 256  # pictures whose features set each channel's scale


def run_training(settings: Settings, out: Path | None, resume: bool = False) -> runs.Run:
    """Train into the folder `out`, or a new one under `runs/`."""
    if out and not resume:
        runs.check_free(out)
    if settings.tensorboard and not importlib.util.find_spec("tensorboard"):
        raise UserError("--tensorboard needs TensorBoard: pip install tensorboard")
    runtime = Runtime.choose(settings.device, settings.precision, settings.compile)
    with joined(runtime) as group:
        trainer = _prepare(settings, out, resume, runtime, group)
        trainer.fit()
    return runs.Run(trainer.folder)


def _prepare(settings: Settings, out: Path | None, resume: bool, runtime: Runtime, group: Group) -> Trainer:
    parent = None
    if settings.init_from:
        path = runs.find_model(settings.init_from)
        parent = load_model(path)
        settings = _inherit(settings, parent, "starter" if path == runs.STARTER else str(path.absolute()))
    choices = [settings.choice(kind) for kind in ("encoder", "attention", "decoder")]
    settings = replace(settings, dataset=choose_dataset(settings.dataset, settings.data))
    dataset = settings.choice("dataset")
    corpus = load_corpus(dataset, Source(settings.data, settings.images), settings.split_seed)
    position, saved = Position(corpus.fingerprint()), None
    if out and resume and (out / runs.STATE).exists():
        saved, notes = load_tensors(out / runs.STATE)
        if changed := [part for part, mark in position.data.items() if notes["data"][part] != mark]:
            raise UserError(
                f"Cannot resume {out}: the data's {changed[0]} changed since it began. Restore the data, or "
                f"start a new run from this one with --init-from {out}."
            )
        position = Position(**notes)

    train = _training_items(corpus)
    captions = [caption for item in train for caption in item.captions]
    settings = settings.with_choices(*choices, dataset).sized_for(len(train), len(captions))
    network = _build(settings, captions, parent).place(runtime)
    _summarise(corpus, network, captions, dataset.name, runtime)

    label = network.name.replace(" + ", "-")
    group.gather(None)  # every rank has seen that the folder is free
    folder = out if resume else group.gather(runs.create(out, label) if group.leads else None)[0]
    assert folder is not None
    if group.leads and resume:
        remove_partials(folder)
    elif group.leads:
        write_json(folder / runs.CONFIG, asdict(settings))
    terminal.say(f"Run: {folder}")

    inputs, known = inputs_for(network.vision, runtime), len(corpus.problems)
    used = [item for item in corpus.items if item.split != "test"]
    for failures in group.gather(inputs.prepare(group.share(used))):
        corpus.drop(failures)
    train = _training_items(corpus)
    used = train + corpus.split("val")
    if group.size > 1:
        inputs.prepare(used)  # what ranks on other machines encoded, if the cache is not shared
    if group.leads:
        _report(corpus.problems[known:])
        if corpus.problems:
            lines = (terminal.printable(f"{origin}: {reason}") + "\n" for origin, reason in corpus.problems)
            write_atomically(folder / "problems.txt", "".join(lines))
    inputs.hold(used)
    if network.vision.pretrained and not parent:
        sample = train[:: max(1, len(train) // _SAMPLE)][:_SAMPLE]
        network.captioner.standardise(torch.cat(list(inputs.features(chunks(sample, 32)))))
    return Trainer(folder, settings, network, corpus, inputs, runtime, group, position, saved)


def _training_items(corpus: Corpus) -> list[Item]:
    if not (corpus.split("train") and corpus.split("val")):
        counts = ", ".join(f"{len(corpus.split(name))} {name}" for name in SPLITS)
        raise UserError(
            f"Training needs different pictures to train and to validate on; the data has {counts}."
        )
    return corpus.split("train")


def _inherit(settings: Settings, parent: Network, name: str) -> Settings:
    """A run that starts from another has its architecture."""
    theirs = replace(settings, width=parent.captioner.width, init_from=name).with_choices(
        parent.vision.choice, parent.attention, parent.decoder
    )
    for part in ("encoder", "attention", "decoder", "width"):
        if getattr(settings, part) not in (getattr(theirs, part), getattr(Settings, part)):
            raise UserError(f"--init-from keeps that model's {part}, {getattr(theirs, part)}. Drop --{part}.")
    return replace(theirs, options=theirs.options | settings.options)


def _build(settings: Settings, captions: list[list[str]], parent: Network | None) -> Network:
    torch.manual_seed(settings.seed)
    vocabulary = Vocabulary.count(captions, settings.min_count)
    if len(vocabulary) == UNKNOWN + 1:
        raise UserError(f"No word occurs {settings.min_count} times. Lower --min-count.")
    if parent:
        vision, vocabulary = parent.vision, Vocabulary(parent.vocabulary.words + vocabulary.words)
    else:
        vision = Vision(settings.choice("encoder"))
    parts = settings.choice("attention"), settings.choice("decoder")
    network = Network(vision, *parts, settings.width, vocabulary, _search_defaults(captions))
    if parent:
        _adopt(network, parent, settings)
    else:
        vision.load_weights(vision.encoder.weights)
    if settings.fine_tune and vision.pretrained:
        vision.unfreeze_top()
    return network


def _adopt(network: Network, parent: Network, settings: Settings) -> None:
    """Copy the parent's weights. New words come after its own, and keep their fresh vectors."""
    ours, theirs = network.captioner.state_dict(), parent.captioner.state_dict()
    for name in ("embedding", "word_bias"):
        theirs[name] = torch.cat([theirs[name], ours[name][len(theirs[name]) :]])
    shapes = [{name: tensor.shape for name, tensor in side.items()} for side in (ours, theirs)]
    if shapes[0] != shapes[1] or settings.choice("encoder") != parent.vision.choice:
        raise UserError("--init-from keeps that model's architecture. Drop the -o options that change it.")
    network.captioner.load_state_dict(theirs)


def _search_defaults(captions: list[list[str]]) -> dict[str, float]:
    """Allow what the true captions do: their length, and any repetition that over 1% of them show."""
    sample = captions[:: max(1, len(captions) // 10_000)]

    def repeats(words: list[str], n: int) -> bool:
        return len({tuple(words[i : i + n]) for i in range(len(words) - n + 1)}) < len(words) - n + 1

    rare = (n for n in range(3, 9) if sum(repeats(words, n) for words in sample) < 0.01 * len(sample))
    return {
        "beam_size": Decoding.beam_size,
        "length_penalty": Decoding.length_penalty,
        "no_repeat": next(rare, 0),
        "max_length": max(map(len, captions)),
    }


def _summarise(
    corpus: Corpus, network: Network, captions: list[list[str]], dataset: str, runtime: Runtime
) -> None:
    ids = [index for caption in captions for index in network.vocabulary.encode(caption)]
    splits = ", ".join(f"{len(corpus.split(name)):,} {name}" for name in SPLITS)
    trained = sum(p.numel() for p in network.parameters() if p.requires_grad)
    terminal.say(
        f"Data ({dataset}): {len(corpus.items):,} images ({splits}), "
        f"{sum(len(item.captions) for item in corpus.items):,} captions",
        f"Vocabulary: {len(network.vocabulary) - UNKNOWN - 1:,} words; "
        f"{ids.count(UNKNOWN) / len(ids):.1%} of the training text is unknown",
        f"Model: {network.name}, {trained:,} weights to train, on {runtime}",
    )
    _report(corpus.problems)


def _report(problems: Sequence[Problem]) -> None:
    if problems:
        terminal.warn(
            f"Left out ({len(problems):,}; the run's problems.txt lists them all):",
            *(f"  {origin}: {reason}" for origin, reason in problems[:_PROBLEMS_SHOWN]),
        )
