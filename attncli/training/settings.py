"""Everything that decides a run. `config.json` holds it, with the automatic values filled in."""

import math
import os
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from attncli import registry
from attncli.base.errors import UserError, unknown
from attncli.base.settings import build, setting

# The setting that names each kind of plugin.
SETTING_OF = {kind: "reward" if kind == "metric" else kind for kind in registry.KINDS}


@dataclass(frozen=True)
class Settings:
    encoder: str = setting("clip", "Encoder plugin, or file.py:Class.")
    attention: str = setting("soft", "Attention plugin, or file.py:Class.")
    decoder: str = setting("gru", "Decoder plugin, or file.py:Class.")
    data: Path | None = setting(None, "Folder or caption file; repeat it to mix several. Without it: shapes.")
    more_data: tuple[Path, ...] = ()  # each --data after the first
    text: tuple[Path, ...] = setting((), "File of captions without pictures; repeat it for several.")
    passes: int = setting(2, "With --text: passes over the captioned pictures in each epoch.", 1, 1000)
    images: Path | None = setting(
        None, "Folder of the pictures, if they lie elsewhere; with --text alone, of uncaptioned ones."
    )
    dataset: str | None = setting(None, "The data's format, if it is not recognised.")
    epochs: int | None = setting(None, "Passes over the data. By default from 40 for little data to 5.", 0)
    batch_size: int | None = setting(None, "Images a step. By default about 100 captions.", 1)
    lr: float = setting(2e-3, "Peak learning rate.", 0)
    width: int = setting(384, "Size of the decoder's vectors.", 8, 8192)
    seed: int = setting(0, "Of the weights, batches and dropout.", 0, 2**32 - 1)
    split_seed: int = setting(0, "Of the split, where the data has none.", 0)
    device: Literal["auto", "cuda", "mps", "cpu"] = setting("auto", "auto takes CUDA if there is one.")
    precision: Literal["mixed", "full"] = setting("mixed", "mixed is 16-bit, or else an 8-bit encoder.")
    compile: bool = setting(False, "Use torch.compile, which is slow to start.")
    fine_tune: bool = setting(False, "Also train the encoder's top layers, at a lower rate.")
    init_from: str | None = setting(None, "Start from this run's model, and add the new words.")
    min_count: int | None = setting(
        None, "Keep words seen this often. By default 5, fewer for little data.", 1
    )
    dropout: float = setting(0.3, "On the words and the decoder's output.", 0, 0.9)
    feature_dropout: float = setting(0.2, "On the encoder's features.", 0, 0.9)
    weight_decay: float = setting(0.1, "Of AdamW.", 0)
    label_smoothing: float = setting(0.1, "Share of each target spread over all words.", 0, 0.9)
    scheduled_sampling: float = setting(
        0.0, "Share of input words that are the model's own, by the end.", 0, 1
    )
    averaging: float = setting(0.998, "Decay of the weights' moving average; 0 turns it off.", 0, 0.99999)
    patience: int | None = setting(None, "Stop after this many epochs with no better CIDEr.", 1)
    scst_epochs: int | None = setting(
        None, "Self-critical epochs at the end. By default 2 for much data or a --reward.", 0
    )
    scst_lr: float = setting(1e-4, "Their peak learning rate.", 0)
    scst_samples: int = setting(5, "Captions that they sample for each image.", 2, 64)
    reward: str | None = setting(
        None, "Metric that they raise, or file.py:Class. By default CIDEr-D on the model's own tokens."
    )
    half: bool = setting(False, "Save the weights in 16 bits, at half the size.")
    tensorboard: bool = setting(False, "Also log to TensorBoard, in the run's folder.")
    options: dict[str, Any] = field(default_factory=dict)  # "kind.option" to value

    def __post_init__(self) -> None:
        for key in self.options:
            kind, dot, _ = key.partition(".")
            if not dot:
                raise UserError(f"Say whose option '{key}' is, as in -o attention.{key}=VALUE.")
            if kind not in registry.KINDS:
                raise unknown("kind of plugin", kind, registry.KINDS)
            if kind == "metric" and not self.reward:
                raise UserError(f"-o {key} is for a metric. Add --reward NAME.")
        if self.reward and self.scst_epochs == 0:
            raise UserError("--reward is for self-critical epochs. Drop --scst-epochs 0.")
        if self.text and self.fine_tune:
            raise UserError("--text needs the encoder as it was pretrained. Drop --fine-tune.")
        if self.epochs == 0 and not (self.init_from and (self.scst_epochs or self.reward)):
            raise UserError("--epochs 0 makes sense only with --init-from and --scst-epochs.")

    @property
    def has_pictures(self) -> bool:
        """Whether there are captioned pictures to learn from, and not only text."""
        return bool(self.data or self.dataset or not self.text)

    @classmethod
    def of(cls, given: dict[str, Any], saved: dict[str, Any] | None = None) -> "Settings":
        """The user's `given` values over `saved` ones. Only `given` may name a file or class as a plugin."""
        given, saved = _with_lists(given), _with_lists(saved or {})
        for name in given.keys() & SETTING_OF.values():
            given[name] = registry.known_name(given[name])
        if saved and given.get("data") and str(Path(given["data"]).absolute()) != saved.get("data"):
            from attncli.data.formats import choose_dataset

            # Other data, or the same moved: its format's options hold only if the format is the same.
            given["dataset"] = choose_dataset(given.get("dataset"), Path(given["data"]).expanduser())
            saved["images"] = None
        if given.get("data"):
            saved["more_data"] = ()
        for kind, name in SETTING_OF.items():
            if name in given and given[name] != saved.get(name):
                saved = _without(saved, kind)
        if isinstance(saved.get("options"), dict) and isinstance(given.get("options", {}), dict):
            given["options"] = saved["options"] | given.get("options", {})
        return build(cls, saved | given)

    def spec(self, kind: str) -> registry.PluginSpec:
        prefix = f"{kind}."
        options = {key.removeprefix(prefix): v for key, v in self.options.items() if key.startswith(prefix)}
        return registry.choose(kind, getattr(self, SETTING_OF[kind]), options)

    def with_specs(self, *specs: registry.PluginSpec) -> "Settings":
        """These settings with each plugin's every option spelled out."""
        values = asdict(self)
        for spec in specs:
            values = _without(values, spec.kind)
            twins = [p for p in registry.installed(spec.kind) if p.name == spec.name]
            values[SETTING_OF[spec.kind]] = f"{spec.package}:{spec.name}" if len(twins) > 1 else spec.name
            values["options"] |= {f"{spec.kind}.{name}": value for name, value in spec.options.items()}
        return Settings(**values)

    def sized_for(self, images: int, captions: int, pretrained: bool = False) -> "Settings":
        """Fill in the automatic values. Little data gets smaller batches and more epochs, so enough steps.

        A `pretrained` decoder has no language to learn, and gets fewer epochs.
        """
        batch_size = self.batch_size or max(4, min(round(100 * images / captions), images // 25))
        steps = math.ceil(images / batch_size)
        usual = max(5, min(40, round(170 / steps**0.5)))
        if pretrained:
            usual = round(usual / 3)
        epochs = usual if self.epochs is None else self.epochs
        # Its reward measures agreement among an image's captions, so it needs several, and many images.
        scst_epochs = self.scst_epochs
        if scst_epochs is None:
            wanted = self.reward or (images >= 2000 and captions >= 3 * images)
            scst_epochs = (1 if pretrained else 2) if wanted else 0
        return replace(
            self,
            batch_size=batch_size,
            epochs=epochs,
            scst_epochs=scst_epochs,
            patience=self.patience or max(4, epochs // 3),
        )


def _with_lists(values: dict[str, Any]) -> dict[str, Any]:
    """`data` and `text` may each be one path or several."""
    values = dict(values)
    if isinstance(values.get("data"), list | tuple):
        values["data"], *values["more_data"] = values["data"] or [None]
    if isinstance(values.get("text"), str | os.PathLike):
        values["text"] = [values["text"]]
    return values


def _without(values: dict[str, Any], kind: str) -> dict[str, Any]:
    """Forget which plugin of this kind was chosen, and its options."""
    options = {key: v for key, v in values.get("options", {}).items() if not key.startswith(f"{kind}.")}
    return {key: value for key, value in values.items() if key != SETTING_OF[kind]} | {"options": options}
