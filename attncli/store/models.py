"""The saved model: `model.json` says what to build, and `model.safetensors` holds its weights."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor

from attncli.api import HubFile, Preprocessing
from attncli.base.errors import UserError
from attncli.base.files import read_json, write_json
from attncli.model.captioner import Captioner
from attncli.model.familiarity import Familiarity
from attncli.model.vision import VisionEncoder
from attncli.registry import PluginSpec
from attncli.store import format1
from attncli.store.runs import BLUEPRINT, WEIGHTS
from attncli.store.tensors import FORMAT, check_format, load_tensors, save_tensors, under
from attncli.text.tokenizers import build_tokenizer, describe_tokenizer
from attncli.text.vocabulary import RESERVED, Vocabulary


def save_model(model: Captioner, folder: Path, half: bool = False) -> None:
    """The blueprint is the same all through a run and the weights are replaced in one step, so they match."""
    write_json(folder / BLUEPRINT, blueprint_of(model))
    tensors = model.own_tensors()
    if half:
        matrices = [
            name for name, tensor in tensors.items() if tensor.ndim > 1 and tensor.is_floating_point()
        ]
        tensors |= {name: tensors[name].half() for name in matrices}
    save_tensors(folder / WEIGHTS, tensors)


def load_model(folder: Path) -> Captioner:
    blueprint = read_json(folder / BLUEPRINT)
    check_format(folder, blueprint.get("format"))
    return rebuild(blueprint, load_weights(folder), folder)


def load_weights(folder: Path) -> dict[str, Tensor]:
    stored = load_tensors(folder / WEIGHTS)
    tensors = format1.renamed(stored.tensors) if stored.format == 1 else stored.tensors
    return {
        name: tensor.float() if tensor.is_floating_point() else tensor for name, tensor in tensors.items()
    }


def blueprint_of(model: Captioner) -> dict[str, Any]:
    vision = model.vision
    return {
        "format": FORMAT,
        **{spec.kind: asdict(spec) for spec in model.specs},
        "width": model.language.width,
        "preprocessing": asdict(vision.preprocessing),
        "hub_weights": vision.hub_file and asdict(vision.hub_file),
        "fine_tuned": vision.tuned,
        "search": model.search_defaults,
        "tokenizer": describe_tokenizer(model.tokenizer),
        "vocabulary": model.vocabulary.tokens,
    }


def rebuild(blueprint: dict[str, Any], tensors: dict[str, Tensor], folder: Path) -> Captioner:
    """The model that a blueprint describes, with these weights, and a pretrained encoder frozen."""
    try:
        model = _build(format1.blueprint(blueprint) if blueprint["format"] == 1 else blueprint)
        if fitted := under("familiarity.", tensors):
            model.familiarity = Familiarity(**fitted)
        if odd := tensors.keys() ^ model.own_tensors().keys():
            raise ValueError(f"the weights do not match at {min(odd)}")
        model.load_state_dict(tensors, strict=False, assign=True)
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(
            f"The model in {folder} is damaged, or a plugin has changed since it was trained "
            f"({type(error).__name__}: {str(error)[:300]})."
        ) from error
    if model.vision.pretrained:
        model.vision.requires_grad_(False)
    return model.eval()


def _build(blueprint: dict[str, Any]) -> Captioner:
    encoder, attention, decoder = (
        PluginSpec(**blueprint[kind]).as_saved() for kind in ("encoder", "attention", "decoder")
    )
    vision = VisionEncoder(encoder, Preprocessing(**blueprint["preprocessing"]))
    vision.load_weights(blueprint["hub_weights"] and HubFile(**blueprint["hub_weights"]))
    vision.tuned = blueprint["fine_tuned"]
    return Captioner(
        vision,
        attention,
        decoder,
        blueprint["width"],
        build_tokenizer(**blueprint["tokenizer"]),
        Vocabulary(blueprint["vocabulary"][len(RESERVED) :]),
        dict(blueprint["search"]),
    )
