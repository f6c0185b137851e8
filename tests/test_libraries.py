"""A short tour that uses each dependency. `.ci/run` takes it again at their lowest declared versions."""

import csv
import json
import sys
from pathlib import Path

import openpyxl
import pyarrow.csv
import pyarrow.parquet
import pytest
import torch

from attncli import registry
from attncli.base import terminal
from helpers import write_photos
from reading import read


def test_train_caption_evaluate_and_draw(attn, run, photos):
    assert "red" in attn("caption", photos / "0.png", "--model", run).stdout
    assert json.loads(attn("evaluate", "--model", run, "--format", "json").stdout)["bleu1"] > 50
    for name, signature in {"a.png": b"PNG", "a.pdf": b"PDF", "a.svg": b"<svg", "a.html": b"<html"}.items():
        attn("visualize", photos / "0.png", "--model", run, "--out", name)
        assert signature in Path(name).read_bytes()


def test_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert list(terminal.counted("Counting", "ab")) == ["a", "b"]
    assert "Counting" in capsys.readouterr().err


def as_excel(table):
    book = openpyxl.Workbook()
    for row in csv.reader(table.read_text("utf-8").splitlines()):
        book.active.append(row)
    book.save(file := table.with_suffix(".xlsx"))
    return file


def as_parquet(table):
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(table), file := table.with_suffix(".parquet"))
    return file


def as_cyrillic_code_page(table):
    table.write_text(table.read_text("utf-8"), "cp1251")
    return table


@pytest.mark.parametrize("convert", [as_excel, as_parquet, as_cyrillic_code_page])
def test_tables(convert, tmp_path):
    caption = "Большая собака бежит по зелёной траве"
    folder = write_photos(tmp_path / "photos", 3, [caption])
    examples = read(convert(folder / "captions.csv")).examples
    assert [list(example.captions) for example in examples] == [[caption]] * 3


@pytest.mark.parametrize(("name", "size"), [("clip", 64), ("dinov2", 28), ("resnet18", 64)])
def test_encoders(name, size):
    encoder = registry.choose("encoder", name, {"size": size}).build().to_empty(device="cpu").eval()
    with torch.no_grad():
        assert encoder(torch.zeros(1, 3, size, size)).shape == (1, 2, 2, encoder.channels)
