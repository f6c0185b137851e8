import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from attncli.api import Preprocessing
from attncli.data.pictures import BadPicture, load_picture, load_pixels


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
