"""Learning from captions without pictures, and from several data sets."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import attncli
from attncli import UserError
from attncli.api import Encoder, Preprocessing
from attncli.data.corpus import SPLITS
from attncli.data.texts import load_texts
from attncli.features.bridge import paired_bridge
from attncli.store.splits import load_split
from helpers import COLOURS, TINY, flags, same_weights, stopped_run, write_photos


class Colour(Encoder):
    """A cell is a patch's brightness beside the picture's colour, which a text can name."""

    channels = 4
    preprocessing = Preprocessing(32, (0, 0, 0), (1, 1, 1))
    embedded = 0

    def __init__(self, *, weights: Path | None = None):
        super().__init__()
        self.weights = weights

    def forward(self, images):
        patches = torch.nn.functional.avg_pool2d(images.mean(1, keepdim=True), 16)
        return torch.cat([patches, images.mean((2, 3), keepdim=True).expand(-1, -1, 2, 2)], 1).permute(
            0, 2, 3, 1
        )

    def text_encoder(self, tensors):
        return NamedColour()


class NamedColour(torch.nn.Module):
    def forward(self, captions):
        Colour.embedded += len(captions)
        return torch.tensor([[0.2 + 0.6 * (name in caption) for name in COLOURS] for caption in captions])


@pytest.fixture
def settings(tmp_path):
    save_file({}, weights := tmp_path / "none.safetensors")
    rows = [f"{index}\t{count} {name} things" for index, (count, name) in enumerate(sentences())]
    Path("text.tsv").write_text("\n".join(["id\tcaption", *rows]))
    return TINY | {
        "encoder": Colour,
        "options": {"encoder.weights": weights},
        "text": "text.tsv",
        "epochs": 6,
    }


def sentences():
    return [(count, name) for count in ["some"] * 20 + list(range(40)) for name in COLOURS]


def colours_said(run, photos):
    captions = attncli.load(run).caption([photos / f"{index}.png" for index in range(3)])
    return [next((name for name in COLOURS if name in caption.text), None) for caption in captions]


@pytest.mark.parametrize("uncaptioned", [False, True])
def test_text_alone_teaches_to_caption_pictures(uncaptioned, settings, photos, attn):
    run = attncli.train(images=photos if uncaptioned else None, **settings)
    assert colours_said(run, photos) == list(COLOURS)
    assert 0 < attncli.load().caption(photos / "0.png").confidence <= 1
    assert "text alone. Add --data" in attn("evaluate", status=1).stderr
    assert json.loads(attn("evaluate", "--data", photos, "--format=json").stdout)["images"] == 60


def test_text_teaches_what_the_captioned_pictures_lack(settings, photos):
    table = photos / "captions.csv"
    table.write_text("\n".join(line for line in table.read_text().splitlines() if "blue" not in line))
    assert colours_said(attncli.train(data=photos, scst_epochs=1, **settings), photos) == list(COLOURS)


@pytest.mark.parametrize("with_pictures", [False, True])
def test_a_text_run_resumes_from_its_cached_embeddings(with_pictures, settings, photos, monkeypatch):
    settings |= {"data": photos if with_pictures else None, "epochs": 2, "scst_epochs": 1}
    whole = attncli.train(**settings)
    stopped_run(monkeypatch, 30, **settings)
    text = Path("text.tsv").read_text()
    Path("text.tsv").write_text(text + "\n999\tmore")
    with pytest.raises(UserError, match="text changed"):
        attncli.train(resume="stopped")
    Path("text.tsv").write_text(text)
    Colour.embedded = 0
    assert same_weights(attncli.train(resume="stopped"), whole)
    assert Colour.embedded == 1  # it tells the embeddings' size


def test_a_held_out_pictures_caption_is_not_learnt_as_text(settings, photos):
    rows = [f"{i}.png,{list(COLOURS)[i % 3]} number{i},{SPLITS[i // 20]}" for i in range(60)]
    (photos / "captions.csv").write_text("\n".join(["image,caption,split", *rows]))
    Path("text.tsv").write_text("id\tcaption\n1\tRed number57.\n1\tsecret\n2\tred number0\n2\tpublic")
    model = (
        attncli.train(data=photos, min_count=1, **settings | {"epochs": 1}).path / "model.json"
    ).read_text()
    assert "public" in model and "number57" not in model and "secret" not in model


def test_an_encoder_without_a_text_half_says_so(attn, settings):
    result = attn("train", "--text=text.tsv", *flags(**TINY), status=1)
    assert "can also embed text, and 'cnn' cannot" in result.stderr and not Path("runs").exists()


@pytest.mark.parametrize(
    ("name", "content", "groups"),
    [
        ("a.txt", 'A dog, wet.\r\n\r\n"Stop", he says\r\n', [["A dog, wet."], ['"Stop", he says']]),
        ("a.tsv", 'id\tcaption\n1\t"Stop" sign\n2\tb\n1\tc\n', [['"Stop" sign', "c"], ["b"]]),
        ("a.csv", '\ufeffCaption,ID\n"a, ""b""",1\nc, d,2\n,\n', [['a, "b"'], ["c, d"]]),
        ("a.csv", 'Title\n\nid,caption\n1,"a\nb"\n', [["a\nb"]]),
        ("a.csv", "text;score\nun café;3\n", [["un café"]]),
        ("a.csv", "caption\na dog, wet\n", [["a dog, wet"]]),
    ],
)
def test_text_files(name, content, groups):
    Path(name).write_text(content, "utf-8", newline="")
    assert [item.captions for item in load_texts([Path(name)]).items] == groups


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.txt", "1\ta dog\n", "looks like a table"), ("a.csv", "caption,text\na,b", "looks like a table"),
     ("a.csv", 'id,caption\n1,"a\n2,b', "a.csv:3: a quotation mark"),
     ("a.jsonl", '{"caption": "a"}', "is neither"), ("a.txt", "...\n", "has no captions")],
)  # fmt: skip
def test_text_files_that_are_not_plain_are_refused(name, content, message):
    Path(name).write_text(content)
    with pytest.raises(UserError, match=message):
        load_texts([Path(name)])


def test_the_bridge_finds_the_map_and_the_noise():
    texts, mixing = torch.randn(3000, 4), torch.randn(4, 6)
    bridge = paired_bridge(texts[:5], texts, texts @ mixing + 3 + 0.5 * torch.randn(3000, 6))
    assert torch.allclose(bridge.centres, texts[:5] @ mixing + 3, atol=0.1)
    assert torch.allclose(bridge.noise, 0.8 * 0.5 * torch.eye(6), atol=0.04)


def test_several_data_sets_keep_their_own_splits(attn, photos, tmp_path):
    other = write_photos(tmp_path / "other", 30, seed=1)
    rows = [f"{i}.png,so {list(COLOURS)[i % 3]},{['train', 'val', 'test'][i // 10]}" for i in range(30)]
    (other / "captions.csv").write_text("\n".join(["image,caption,split", *rows]))
    alone = attncli.train(data=photos, **TINY)
    assert (
        "90 images" in attn("train", "--data", photos, "--data", other, "--out=both", *flags(**TINY)).stderr
    )
    splits = [entry.split for entry in load_split(Path("both")).pictures]
    assert splits[:60] == [entry.split for entry in load_split(alone.path).pictures]
    assert splits[60:] == ["train"] * 10 + ["val"] * 10 + ["test"] * 10
    model = attncli.load("both")
    assert model.evaluate()["images"] == splits.count("test") and model.evaluate(data=other)["images"] == 10
    assert model.evaluate(data=photos)["images"] == splits[:60].count("test")
