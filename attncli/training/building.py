"""The model that a new run starts with: fresh, or grown from another's."""

from collections.abc import Iterable
from dataclasses import replace

import torch

from attncli.base.errors import UserError
from attncli.model.captioner import Captioner
from attncli.model.language import build_decoder
from attncli.model.vision import VisionEncoder
from attncli.store import runs
from attncli.store.models import load_model
from attncli.text.as_written import AsWritten
from attncli.text.subwords import Subwords
from attncli.text.tokenizers import Tokenizer
from attncli.text.vocabulary import Vocabulary
from attncli.training.examples import Examples, search_defaults
from attncli.training.settings import Settings


def with_parent(settings: Settings) -> tuple[Settings, Captioner | None]:
    """The model that `--init-from` names, and the settings with its architecture."""
    if not settings.init_from:
        return settings, None
    folder = runs.find_model(settings.init_from)
    parent = load_model(folder)
    parent.familiarity = None  # the new run fits its own
    name = "starter" if folder == runs.STARTER else str(folder.absolute())
    theirs = replace(settings, width=parent.language.width, init_from=name).with_specs(*parent.specs)
    for part in ("encoder", "attention", "decoder", "width"):
        if getattr(settings, part) not in (getattr(theirs, part), getattr(Settings, part)):
            raise UserError(f"--init-from keeps that model's {part}, {getattr(theirs, part)}. Drop --{part}.")
    return replace(theirs, options=theirs.options | settings.options), parent


def new_tokenizer(settings: Settings, captions: Iterable[str]) -> Tokenizer:
    """A pretrained decoder's own, or else one in the captions' style."""
    decoder = build_decoder(settings.spec("attention"), settings.spec("decoder"), settings.width)
    if decoder.pretrained_words:
        return Subwords(decoder.pretrained_words.tokenizer)
    return AsWritten.learn(captions)


def new_model(
    settings: Settings, examples: Examples, tokenizer: Tokenizer, parent: Captioner | None
) -> Captioner:
    torch.manual_seed(settings.seed)
    all_known = isinstance(tokenizer, Subwords)  # a pretrained model needs no examples of a token
    vocabulary = Vocabulary.count(examples.captions, settings.min_count or (1 if all_known else None))
    if not vocabulary.learnt:
        raise UserError(f"No word occurs {settings.min_count} times. Lower --min-count.")
    if parent:
        vision, vocabulary = parent.vision, Vocabulary(parent.vocabulary.learnt + vocabulary.learnt)
    else:
        vision = VisionEncoder(settings.spec("encoder"))
    attention, decoder = settings.spec("attention"), settings.spec("decoder")
    defaults = search_defaults(examples.captions, tokenizer)
    model = Captioner(vision, attention, decoder, settings.width, tokenizer, vocabulary, defaults)
    if parent:
        _adopt_weights(model, parent, settings)
    else:
        vision.load_weights(vision.encoder.weights)
    if settings.fine_tune and vision.pretrained:
        vision.unfreeze_top()
    if settings.text:
        vision.text_encoder()  # an encoder that has none is refused before a run is begun
    return model


def _adopt_weights(model: Captioner, parent: Captioner, settings: Settings) -> None:
    """New tokens come after the parent's, and keep their fresh vectors."""
    ours, theirs = model.own_tensors(), parent.own_tensors()
    for name in ours.keys() & {"language.embedding", "language.bias"}:
        theirs[name] = torch.cat([theirs[name], ours[name][len(theirs[name]) :]])
    our_shapes, their_shapes = ({name: t.shape for name, t in side.items()} for side in (ours, theirs))
    if our_shapes != their_shapes or settings.spec("encoder") != parent.vision.spec:
        raise UserError("--init-from keeps that model's architecture. Drop the -o options that change it.")
    model.load_state_dict(theirs, strict=False)
