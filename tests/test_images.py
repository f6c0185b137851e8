import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageFile

from attncli.api import Preprocessing
from attncli.data.pictures import BadPicture, digest, find_pictures, load_picture, load_pixels


def halves(mode, left, right, size=(40, 20)):
    image = Image.new(mode, size, left)
    image.paste(Image.new(mode, (size[0] // 2, size[1]), right), (size[0] // 2, 0))
    return image


RED, BLUE, WHITE, BLACK, GREY = (255, 0, 0), (0, 0, 255), (255,) * 3, (0,) * 3, (128,) * 3
PLAIN = halves("RGB", RED, BLUE)
TURNED = Image.Exif()
TURNED[0x0112] = 6

CASES = {
    "grey.png": (halves("L", 128, 255), {}, GREY, WHITE),
    "palette.png": (PLAIN.quantize(), {}, RED, BLUE),
    "bits.png": (halves("1", 0, 1), {}, BLACK, WHITE),
    "deep.png": (halves("I;16", 32896, 65535), {}, GREY, WHITE),
    "deep.tif": (halves("I;16", 32896, 65535), {}, GREY, WHITE),
    "float.tif": (halves("F", 0.5, 1.0), {}, GREY, WHITE),
    "12-bit.tif": (halves("I;16", 2056, 4095), {}, GREY, WHITE),
    "over-one.tif": (halves("F", 0.51, 1.02), {}, GREY, WHITE),
    "infinite.tif": (halves("F", 1.0, float("-inf")), {}, WHITE, BLACK),
    "signed.tif": (halves("I", -1000, 1000), {}, BLACK, WHITE),
    "cmyk.jpg": (PLAIN.convert("CMYK"), {}, RED, BLUE),
    "clear.png": (halves("RGBA", (*RED, 255), (0, 0, 0, 0)), {}, RED, WHITE),
    "clear-grey.png": (halves("LA", (0, 127), (0, 0)), {}, GREY, WHITE),
    "keyed.png": (PLAIN, {"transparency": BLUE}, RED, WHITE),
    "turned.jpg": (PLAIN.rotate(90, expand=True), {"exif": TURNED}, RED, BLUE),
    "turned.tif": (PLAIN.rotate(90, expand=True), {"exif": TURNED}, RED, BLUE),
    "plain.webp": (PLAIN, {"lossless": True}, RED, BLUE),
    "moving.gif": (PLAIN, {"save_all": True, "append_images": [halves("RGB", BLACK, BLACK)]}, RED, BLUE),
    "misnamed.jpg": (PLAIN, {"format": "PNG"}, RED, BLUE),
}


@pytest.mark.parametrize("name", CASES)
def test_read_as_a_person_sees_it(name, tmp_path):
    image, options, left, right = CASES[name]
    image.save(tmp_path / name, **options)
    picture = load_picture(tmp_path / name)
    assert (picture.mode, picture.size) == ("RGB", (40, 20))
    assert np.allclose(load_pixels(tmp_path / name, Preprocessing(16))[8, [2, 13]], [left, right], atol=6)


@pytest.mark.parametrize("mistyped", [(282, 2, 3, b"72"), (296, 5, 1, struct.pack("<I", 38))])
def test_mistyped_tags_leave_a_photo_upright(mistyped, tmp_path):
    tags = struct.pack("<HHI4s", 274, 3, 1, b"\6") + struct.pack("<HHI4s", *mistyped)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + struct.pack("<3I", 0, 72, 1)
    PLAIN.rotate(90, expand=True).save(tmp_path / "photo.jpg", exif=exif)
    picture = load_picture(load_picture(tmp_path / "photo.jpg"))
    assert picture.size == (40, 20) and np.allclose(picture.getpixel((2, 10)), RED, atol=6)


def test_heic_is_read_upright(tmp_path):
    pillow_heif.from_pillow(PLAIN.rotate(90, expand=True)).save(
        tmp_path / "phone.HEIC", exif=TURNED.tobytes()
    )
    [file] = find_pictures([tmp_path])
    assert load_picture(file).size == (40, 20)
    assert np.allclose(load_pixels(file, Preprocessing(16))[8, [2, 13]], [RED, BLUE], atol=12)


def test_a_jpeg_needs_no_heavy_library(tmp_path):
    PLAIN.save(tmp_path / "a.jpg")
    code = "import sys, attncli.data.pictures as p; p.load_picture(p.Path('a.jpg')); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "pillow_heif", "pyarrow", "openpyxl"} & set(loaded.split())


def test_any_decoders_failure_is_a_bad_picture(tmp_path):
    PLAIN.save(file := tmp_path / "damaged.avif")
    start, box, pixels = file.read_bytes().partition(b"mdat")
    file.write_bytes(start + box + bytes(len(pixels)))
    with pytest.raises(BadPicture, match="damaged.avif"):
        load_picture(file)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_bad_paths_are_kept_and_fail_only_when_loaded(tmp_path):
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe.jpg")
    reasons = {"gone.jpg": "no such file", "empty": "no pictures in this folder", "pipe.jpg": "a pipe"}
    paths = [tmp_path / name for name in reasons]
    assert find_pictures(paths) == paths
    for path in paths:
        for use in load_picture, digest:
            with pytest.raises(BadPicture, match=reasons[path.name]):
                use(path)


@pytest.mark.parametrize("size", [(1, 1), (8660, 5774)])
def test_extreme_sizes(size, tmp_path):
    Image.new("RGB", size, RED).save(tmp_path / "photo.jpg")
    assert np.allclose(load_pixels(tmp_path / "photo.jpg", Preprocessing()), RED, atol=3)
    assert max(load_picture(tmp_path / "photo.jpg", 224).size) < 1100


@pytest.mark.parametrize("side", [9000, 12_000, 60_000])
def test_too_large_is_refused_before_decoding(side, tmp_path, monkeypatch):
    PLAIN.save(file := tmp_path / "huge.png")
    raw = bytearray(file.read_bytes())
    raw[16:24] = struct.pack(">II", side, side)
    raw[29:33] = struct.pack(">I", zlib.crc32(raw[12:29]))
    file.write_bytes(raw)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("decoded"))
    with pytest.raises(BadPicture, match="more than 80 megapixels"):
        load_picture(file)


def test_bad_files_are_named_and_the_rest_captioned(attn, run, photos):
    (photos / "empty.jpg").touch()
    (photos / "text.png").write_text("not a picture")
    (photos / "cut.png").write_bytes((photos / "0.png").read_bytes()[:500])
    result = attn("caption", photos, "--model", run, status=1)
    assert len(result.stdout.splitlines()) == 60
    assert all(
        part in result.stderr for part in ["empty.jpg: the file is empty", "text.png", "cut.png", "3 of 63"]
    )
