"""python run_an_export.py model.onnx photo.jpg, with only onnxruntime and Pillow installed."""

import json
import sys

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

model = onnxruntime.InferenceSession(sys.argv[1])
about = {key: json.loads(value) for key, value in model.get_modelmeta().custom_metadata_map.items()}
size, method = about["preprocessing"]["size"], about["preprocessing"]["interpolation"].upper()
photo = ImageOps.exif_transpose(Image.open(sys.argv[2])).convert("RGB")
words, *_ = model.run(None, {"pixels": np.asarray(photo.resize((size, size), Image.Resampling[method]))})
print(*(about["vocabulary"][number] for number in words[0] if number > 1))  # 0 pads, and 1 ends
