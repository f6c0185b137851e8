"""How to search for a caption."""

from dataclasses import dataclass

from attncli.base.errors import UserError
from attncli.base.settings import setting


@dataclass(frozen=True)
class SearchSettings:
    beam_size: int = setting(3, "Captions kept at each step; 1 is greedy.", 1, 256)
    length_penalty: float = setting(0.7, "Rank by log-probability / (tokens + 1)^X.", 0, 5)
    no_repeat: int = setting(
        0, "Say no run of N words twice, and never stutter; 0 allows all. By default, as the model learnt.", 0
    )
    min_length: int = setting(1, "Fewest words.", 0, 256)
    max_length: int = setting(30, "Most words. By default, the longest training caption's.", 1, 256)
    prefix: str = setting("", "Words that each caption begins with; the model goes on from there.")
    n_best: int = setting(1, "Captions to give for each picture.", 1, 256)
    sample: bool = setting(False, "Draw captions at random instead of searching.")
    temperature: float = setting(1.0, "With --sample: lower is safer.", 0.01, 100)
    top_k: int = setting(0, "With --sample: only the N likeliest words; 0 allows all.", 0)
    top_p: float = setting(1.0, "With --sample: only the likeliest words that add up to X.", 0.001, 1)
    seed: int = setting(0, "With --sample: the same seed gives the same captions.", 0)
    max_marks: int = 0  # steps to allow for punctuation, beyond `max_length`
    may_stutter: list[str] | None = None  # if set, `no_repeat` lets only these tokens stutter
    allow_unknown: bool = False

    def __post_init__(self) -> None:
        if self.min_length > self.max_length:
            raise UserError(f"--min-length is above --max-length ({self.max_length}). Raise that too.")
        if not self.sample and (self.temperature, self.top_k, self.top_p) != (1, 0, 1):
            raise UserError("--temperature, --top-k and --top-p work only with --sample.")

    @property
    def beams(self) -> int:
        """Captions in the making for each picture."""
        return self.n_best if self.sample else max(self.beam_size, self.n_best)

    @property
    def steps(self) -> int:
        """The most tokens that a search says, the end included."""
        return self.max_length + self.max_marks + 1
