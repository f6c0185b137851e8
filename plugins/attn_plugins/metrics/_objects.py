"""Which of COCO's 80 object classes a caption names."""

from collections.abc import Sequence

_SYNONYMS = {
    "person": "man, men, woman, women, boy, girl, child, children, kid, baby, toddler, adult, people, "
    "guy, lady, chef, worker, officer, rider, biker, passenger, player, pitcher, batter, catcher, skier, "
    "snowboarder, skater, skateboarder, surfer, bride, groom, mother, father",
    "bicycle": "bike",
    "car": "van, suv, taxi, jeep",
    "motorcycle": "motorbike, motor bike, dirt bike, scooter, moped",
    "airplane": "plane, jet, jetliner, airliner, aircraft, passenger jet, passenger plane",
    "bus": "trolley, passenger bus",
    "train": "locomotive, train car, passenger train",
    "boat": "ship, sailboat, canoe, kayak, ferry",
    "traffic light": "traffic signal, stop light, stoplight, street light",
    "fire hydrant": "hydrant",
    "bird": "duck, goose, geese, seagull, pigeon, parrot, swan, owl, ostrich",
    "cat": "kitten",
    "dog": "puppy",
    "horse": "pony",
    "sheep": "lamb, goat",
    "cow": "cattle, calf, bull",
    "elephant": "baby elephant, adult elephant",
    "zebra": "baby zebra",
    "giraffe": "baby giraffe",
    "handbag": "purse",
    "suitcase": "luggage",
    "skis": "ski",
    "sports ball": "ball",
    "tennis racket": "racket, racquet",
    "knife": "knives",
    "sandwich": "burger, hamburger",
    "hot dog": "hotdog",
    "donut": "doughnut",
    "cake": "cupcake",
    "chair": "stool",
    "couch": "sofa",
    "dining table": "table, desk",
    "toilet": "urinal, toilet bowl",
    "tv": "television, monitor",
    "laptop": "computer",
    "cell phone": "phone, cellphone",
    "oven": "stove",
    "refrigerator": "fridge",
}
_WITHOUT_SYNONYMS = (
    "apple, backpack, banana, baseball bat, baseball glove, bear, bed, bench, book, bottle, bowl, "
    "broccoli, carrot, clock, cup, fork, frisbee, hair drier, keyboard, kite, microwave, mouse, orange, "
    "parking meter, pizza, potted plant, remote, scissors, sink, skateboard, snowboard, spoon, stop sign, "
    "surfboard, teddy bear, tie, toaster, toothbrush, truck, umbrella, vase, wine glass"
)
CLASSES = {*_SYNONYMS, *_WITHOUT_SYNONYMS.split(", ")}

_CLASS_OF = {
    name + ending: kind
    for kind in CLASSES
    for name in [kind, *filter(None, _SYNONYMS.get(kind, "").split(", "))]
    for ending in ("", "s", "es")
}


def named_in(words: Sequence[str]) -> list[str]:
    """The class of each mention. A name of two words goes first, so that a hot dog is no dog."""
    found = []
    while words:
        length = 2 if " ".join(words[:2]) in _CLASS_OF else 1
        if kind := _CLASS_OF.get(" ".join(words[:length])):
            found.append(kind)
        words = words[length:]
    return found
