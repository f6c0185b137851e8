"""Which of COCO's 80 object classes a caption names, for CHAIR (Rohrbach et al. 2018).

The synonyms are our own, so the figures are near, not equal, to published ones.
"""

from attncli.scoring.normalise import coco_words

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


class ObjectNames:
    def __init__(self, classes: set[str]) -> None:
        self._class_of = {
            name + ending: kind
            for kind in classes
            for name in [kind, *filter(None, _SYNONYMS.get(kind, "").split(", "))]
            for ending in ("", "s", "es")
        }

    def named_in(self, caption: str) -> set[str]:
        """A name of two words goes first, so that a hot dog is no dog."""
        words, found = coco_words(caption), set()
        while words:
            length = 2 if " ".join(words[:2]) in self._class_of else 1
            found.add(self._class_of.get(" ".join(words[:length])))
            words = words[length:]
        return {kind for kind in found if kind}
