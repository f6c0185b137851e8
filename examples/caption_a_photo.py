"""Caption a photo with the starter model and draw its attention: python caption_a_photo.py [PHOTO]"""

import sys

from matplotlib.cbook import get_sample_data

import attncli

photo = sys.argv[1] if len(sys.argv) > 1 else get_sample_data("grace_hopper.jpg", asfileobj=False)
caption = attncli.load("starter").caption(photo, n_best=3)
for text, score in [(caption.text, caption.score), *caption.alternatives]:
    print(f"{score:.2f}  {text}")
caption.save("attention.png")
print("Wrote attention.png")
