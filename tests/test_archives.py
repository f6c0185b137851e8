"""Zips, WebDataset shards and Parquet, and the cache that they are unpacked into."""

import errno
import io
import json
import shutil
import stat
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pyarrow
import pyarrow.parquet
import pytest

from attncli import UserError, registry
from attncli.api import Dataset, Example
from attncli.base import unpacked
from reading import picture_bytes, read, write

A, B = picture_bytes("a"), picture_bytes("b")
TABLE = {"a.jpg": A, "b.jpg": B, "c.csv": "image,caption\na.jpg,A dog\nb.jpg,A cat\n"}
SIDECARS = {"a.jpg": A, "a.txt": "A dog", "b.jpg": B, "b.txt": "A cat"}
EXPECTED = [(A, ["A dog"]), (B, ["A cat"])]


def write_zip(file, members):
    file.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file


def write_tar(file, members):
    with tarfile.open(file, "w:gz" if file.suffix == ".gz" else "w") as archive:
        for name, content in members.items():
            entry = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            raw = content if isinstance(content, bytes) else content.encode()
            entry.size = len(raw)
            archive.addfile(entry, io.BytesIO(raw))
    return file


def write_parquet(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file)


def content(data):
    return [(example.image.read_bytes(), example.captions) for example in data.examples]


def cached_files(tmp_path):
    return [file.name for file in (tmp_path / ".cache").rglob("[!.]*") if file.is_file()]


@pytest.mark.parametrize("layout", [TABLE, SIDECARS], ids=["table", "sidecars"])
@pytest.mark.parametrize("wrapper", ["", "pets/v1/", "pets\\"])
def test_a_zip_is_read_as_its_folder(layout, wrapper, tmp_path):
    members = {wrapper + name: value for name, value in layout.items()} | {"__MACOSX/._a.jpg": "x"}
    file = write_zip(tmp_path / "data/pets.zip", members)
    for path in file, file.parent:
        data = read(path)
        assert (content(data), data.problems) == (EXPECTED, []) and "pets.zip" in data.summary


def test_pictures_in_a_zip_of_their_own(tmp_path):
    write(tmp_path, {"c.csv": TABLE["c.csv"]}, [])
    assert (
        content(read(tmp_path, write_zip(tmp_path / "photos.zip", {"x/a.jpg": A, "x/b.jpg": B}))) == EXPECTED
    )


def test_two_zips_need_a_choice(tmp_path):
    write_zip(tmp_path / "new.zip", TABLE), write_zip(tmp_path / "old.zip", TABLE)
    with pytest.raises(UserError, match="new.zip, old.zip"):
        read(tmp_path)


def test_other_plugins_get_the_folder_unless_they_open_zips(tmp_path):
    class Folder(Dataset):
        @classmethod
        def recognises(cls, path):
            return (path / "mine").is_file()

        def read(self, source):
            yield Example("a", source.path / "mine", ["A dog"])

    class Zipped(Dataset):
        def read(self, source):
            yield Example("a", source.path, ["A dog"])

    registry.register(Folder), registry.register(Zipped)
    file = write_zip(tmp_path / "data.zip", {"mine": A})
    assert content(read(file)) == [(A, ["A dog"])]
    assert read(file, dataset="Zipped").examples[0].image == file


@pytest.mark.parametrize("ending", [".tar", ".tar.gz"])
def test_shards(ending, tmp_path):
    write_tar(tmp_path / f"train-0{ending}", {"0.jpg": A, "0.txt": "A dog", "1.txt": "Alone", "0.npy": "x"})
    write_tar(tmp_path / f"test-0{ending}", {"./0.png": B, "./0.json": '{"caption": "A cat"}'})
    data = read(tmp_path)
    assert content(data) == EXPECTED[::-1] and data.origins == [f"train-0{ending}:1"]
    assert data.splits == {f"test-0{ending}/0.png": "test", f"train-0{ending}/0.jpg": "train"}


def test_shards_as_img2dataset_writes_them(tmp_path):
    fields = {"caption": "A dog", "key": "0", "url": "http://x/y.jpg", "status": "success", "video": 7}
    write_tar(tmp_path / "00000.tar", {"0.jpg": A, "0.txt": "A dog", "0.json": json.dumps(fields)})
    write_parquet(tmp_path / "00000.parquet", [fields])
    data = read(tmp_path, group="video")
    assert content(data) == EXPECTED[:1] and data.examples[0].group == "7"


def test_a_sample_with_two_different_texts_needs_a_choice(tmp_path):
    write_tar(tmp_path / "0.tar", {"0.jpg": A, "0.txt": "A dog", "0.json": '{"caption": "IMG 7"}'})
    with pytest.raises(UserError, match="-o dataset.caption"):
        read(tmp_path)
    assert content(read(tmp_path, caption="txt")) == EXPECTED[:1]


@pytest.mark.parametrize("layout", ["data/{}-0000{}-of-00002.parquet", "default/{}/000{}.parquet"])
def test_parquet_as_hugging_face_writes_it(layout, tmp_path):
    def row(picture, name, text):
        return {"image": {"bytes": picture, "path": name}, "text": text, "vector": [0.5]}

    write_parquet(tmp_path / layout.format("train", 0), [row(A, "a.jpg", "A dog"), row(A, "a.jpg", "Wet")])
    write_parquet(tmp_path / layout.format("train", 1), [row(B, None, "A cat"), row(None, None, "None here")])
    assert content(data := read(tmp_path)) == [(A, ["A dog"]), (A, ["Wet"]), (B, ["A cat"])]
    assert data.examples[0].image == data.examples[1].image and len(data.problems) == 1
    assert [(e.id.partition("/")[2], e.split) for e in data.examples[1:]] == [
        ("a.jpg", None),
        ("row-1", None),
    ]
    write_parquet(tmp_path / layout.format("validation", 0), [row(B, "b.jpg", "A cat")])
    assert [example.split for example in read(tmp_path).examples] == ["train", "train", "train", "val"]


def test_parquet_with_plain_bytes_or_only_names(tmp_path):
    write_parquet(tmp_path / "bytes.parquet", [{"jpg": A, "captions": ["A dog", "Wet"]}])
    write_parquet(tmp_path / "names.parquet", [{"image": {"bytes": None, "path": "b.jpg"}, "text": "A cat"}])
    write(tmp_path, {"b.jpg": B}, [])
    assert content(read(tmp_path / "bytes.parquet")) == [(A, ["A dog", "Wet"])]
    assert content(read(tmp_path / "names.parquet")) == EXPECTED[1:]


@pytest.mark.parametrize("pack", [write_zip, write_tar])
@pytest.mark.parametrize("name", ["../../../../out.txt", "{}/out.txt", "x\\..\\..\\out.txt", "C:out.txt"])
def test_nothing_is_written_outside(pack, name, tmp_path):
    file = tmp_path / ("data.zip" if pack is write_zip else "data.tar")
    with pytest.raises(UserError, match="outside its folder"):
        read(pack(file, SIDECARS | {name.format(tmp_path): "x"}))
    assert not list(tmp_path.rglob("out.txt")) and not cached_files(tmp_path)


def test_links_are_not_unpacked(tmp_path):
    in_zip, in_tar = zipfile.ZipInfo("c.jpg"), tarfile.TarInfo("c.jpg")
    in_zip.external_attr = (stat.S_IFLNK | 0o777) << 16
    in_tar.type, in_tar.linkname = tarfile.SYMTYPE, "a.jpg"
    assert content(read(write_zip(tmp_path / "x.zip", SIDECARS | {in_zip: "a.jpg"}))) == EXPECTED
    assert content(read(write_tar(tmp_path / "x.tar", SIDECARS | {in_tar: ""}))) == EXPECTED
    assert "c.jpg" not in cached_files(tmp_path)


@pytest.mark.parametrize(("pack", "name"), [(write_zip, "data.zip"), (write_tar, "data.tar.gz")])
@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("MAX_FILES", 3, "more than 3 files"), ("ALWAYS_ALLOWED", 10**5, "100 times")],
)
def test_limits(pack, name, limit, value, message, tmp_path, monkeypatch):
    monkeypatch.setattr(unpacked, limit, value)
    with pytest.raises(UserError, match=message):
        read(pack(tmp_path / name, SIDECARS | {"c.jpg": bytes(10**6)}))
    assert not cached_files(tmp_path)


@pytest.mark.parametrize(("name", "size"), [("data.zip", 200), ("data.tar", 2048), ("data.tar", 2570)])
def test_a_cut_archive_is_refused(name, size, tmp_path):
    file = (write_zip if name == "data.zip" else write_tar)(tmp_path / name, SIDECARS)
    file.write_bytes(file.read_bytes()[:size])
    with pytest.raises(UserError, match="Cannot unpack"):
        read(file)


def test_a_full_disk_leaves_nothing_half_made(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    file = write_zip(tmp_path / "data.zip", TABLE)
    with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
        patch.setattr(shutil, "copyfileobj", fail)
        read(file)
    assert not cached_files(tmp_path) and content(read(file)) == EXPECTED


def test_unpacked_once_and_again_after_a_change_or_a_loss(tmp_path, capsys):
    file = write_zip(tmp_path / "data.zip", TABLE)
    with ThreadPoolExecutor(3) as pool:
        readings = list(pool.map(read, [file] * 3))
    assert all(content(data) == EXPECTED for data in readings)
    assert capsys.readouterr().err.count("Unpacking") == 1
    readings[0].examples[0].image.unlink()
    assert content(read(file)) == EXPECTED
    assert content(read(write_zip(file, TABLE | {"a.jpg": B})))[0] == (B, ["A dog"])


def test_clearing_spares_what_others_put_there(tmp_path):
    picture = read(write_zip(tmp_path / "data.zip", SIDECARS)).examples[0].image
    [(folder, files, size)] = unpacked.usage()
    assert (files, size) == (4, sum(map(len, SIDECARS.values())))
    write(folder.parent, {"mine/one.txt": "x", picture.with_name("two.txt"): "x"}, [])
    unpacked.clear()
    assert sorted(cached_files(tmp_path)) == ["one.txt", "two.txt"] and not list(unpacked.usage())
