"""`python -m benchmarks [PART]...` prints each part's table. Each ratio's two sides are timed in turns."""

import importlib
import os
import platform
import sys
import tempfile

import torch

from attncli.base import terminal
from attncli.render.tables import FORMATS

PARTS = ("decoder", "plugins", "encoder", "scoring", "commands", "scale")

terminal.quiet = True
gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
print(f"{platform.machine()}, {torch.get_num_threads()} threads, {gpu}, torch {torch.__version__}")
for part in sys.argv[1:] or PARTS:
    if part not in PARTS:
        sys.exit(f"Choose from: {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ATTN_CACHE"] = scratch
        rows = list(importlib.import_module(f"benchmarks.{part}").measure(scratch))
    print(f"\n## {part}\n\n{FORMATS['markdown'](rows)}", flush=True)
