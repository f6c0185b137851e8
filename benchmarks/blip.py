"""The tool that users would otherwise take: Transformers' BLIP-base. Its weights here are random.

`python -m benchmarks.blip FOLDER` saves it, and `python -m benchmarks.blip FOLDER WORDS PHOTO...` captions.
"""

import sys

import torch
from PIL import Image
from transformers import BlipConfig, BlipForConditionalGeneration, BlipImageProcessor

_BATCH = 8


def save(folder: str) -> None:
    BlipForConditionalGeneration(BlipConfig(text_config={"num_attention_heads": 12})).save_pretrained(folder)


@torch.inference_mode()
def caption(folder: str, words: int, photos: list[str]) -> None:
    model, process = BlipForConditionalGeneration.from_pretrained(folder), BlipImageProcessor()
    for start in range(0, len(photos), _BATCH):
        images = [Image.open(photo).convert("RGB") for photo in photos[start : start + _BATCH]]
        pixels = process(images, return_tensors="pt").pixel_values
        print(model.generate(pixels, num_beams=3, min_new_tokens=words + 1, max_new_tokens=words + 1))


if len(sys.argv) == 2:
    save(sys.argv[1])
else:
    caption(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
