"""The feature cache gives the right features, or none."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

import attncli
from attncli import registry
from attncli.features.extractor import FeatureExtractor
from attncli.features.identity import identity
from attncli.model.vision import VisionEncoder
from helpers import ATTN, CPU, Frozen, flags, frozen_settings, same_weights, shell

ENCODER = """
from attncli.api import Encoder

def squash(x):
    return x.tanh()

class Mine(Encoder):
    channels, gain = 3, 2

    def forward(self, images):
        from my_helper import shift
        return squash(sum(images * n for n in (1, 2)) * self.gain + shift()).permute(0, 2, 3, 1)
"""


def test_a_frozen_encoder_sees_each_picture_once(photos, tmp_path):
    def encoded(**changes):
        Frozen.seen = 0
        attncli.train(data=photos, **settings | changes)
        return Frozen.seen - 1  # one blank picture tells the features' shape

    settings = frozen_settings(tmp_path)
    total = encoded()
    assert 45 < total < 60 and encoded(decoder="lstm") == 0
    photos = photos.rename("moved")
    assert encoded() == 0

    entries = sorted((tmp_path / ".cache").rglob("*.f16"))
    entries[0].unlink()
    entries[1].write_bytes(b"cut")
    entries[2].write_bytes(bytes(entries[2].stat().st_size))
    entries[3].write_bytes(bytes(4))
    assert encoded() == 4
    Image.new("RGB", (9, 9), "red").save(photos / "0.png")
    assert encoded() == 1
    frozen_settings(tmp_path, seed=1)
    assert encoded() >= total


def key_of(plugin):
    vision = VisionEncoder(registry.choose("encoder", registry.register(plugin).name))
    return identity(FeatureExtractor(vision, CPU))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("mine.py", "tanh", "relu"),
        ("mine.py", "* n", "+ n"),
        ("mine.py", "3, 2", "3, 4"),
        ("my_helper.py", "1", "2"),
    ],
)
def test_an_edited_encoder_gets_new_features(file, old, new, tmp_path, monkeypatch):
    Path("mine.py").write_text(ENCODER)
    Path("my_helper.py").write_text("def shift():\n    return 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    before = key_of("mine.py:Mine")
    assert key_of("mine.py:Mine") == before
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert key_of("mine.py:Mine") != before


def test_an_encoder_from_a_notebook_is_known_by_what_it_does(monkeypatch):
    def defined(source):
        exec(source.replace("from my_helper import shift", "shift = int"), cell := {"__name__": "notebook"})
        return key_of(cell["Mine"])

    monkeypatch.setitem(sys.modules, "notebook", type(sys)("notebook"))
    assert defined(ENCODER) == defined(ENCODER) != defined(ENCODER.replace("tanh", "relu"))


def test_clearing_deletes_only_what_attn_wrote(attn, photos, tmp_path):
    attncli.train(data=photos, **frozen_settings(tmp_path))
    (folder,) = (tmp_path / ".cache/features").iterdir()
    twin = shutil.copytree(folder, folder.with_name("other-" + "0" * 16))
    mine = [folder / "notes.txt", folder / "mine.f16", folder / ".mine.partial"]
    for file in mine:
        file.write_text("mine")
    assert "encoded" in attn("cache").stdout and "Cleared" in attn("cache", "--clear").stdout
    assert sorted(folder.iterdir()) == sorted(mine) and not twin.exists()
    assert attn("cache").stdout.splitlines()[-1].startswith("0.0 MB")


def test_two_runs_fill_one_cache(photos, tmp_path):
    settings = frozen_settings(tmp_path) | {"encoder": f"{Path(__file__).parent}/helpers.py:Frozen"}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda out: shell(*ATTN, "train", *flags(data=photos, out=out, **settings)), "ab"))
    assert same_weights("a", "b") and len(list((tmp_path / ".cache/features").iterdir())) == 1
