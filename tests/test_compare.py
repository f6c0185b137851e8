import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_ind

import attncli
from attncli.app.combinations import combinations
from attncli.render.tables import FORMATS, Interval, Spread
from attncli.scoring.gaps import Estimate, gap_between
from helpers import TINY, flags, write_photos


def test_a_grid_is_trained_and_continued(attn, photos, tmp_path):
    settings = TINY | {"options": TINY["options"] | {"attention.heads": 7}}
    arguments = "compare", "--attention=soft,multihead,none", "--format=csv", *flags(data=photos, **settings)
    first = attn(*arguments, status=1)
    assert "cnn-multihead-gru" in first.stderr and "must divide" in first.stderr
    assert len(first.stdout.splitlines()) == 3 and "CIDEr-D low" in first.stdout
    again = attn(*arguments, status=1)
    assert "Epoch" not in again.stderr and again.stdout == first.stdout

    (report,) = Path("runs").glob("*/report.html")
    assert report.read_text().count("<figure") >= 2 and "Learning curves" in report.read_text()
    twin = shutil.copytree(report.parent / "cnn-soft-gru", "a|twin")
    table = attn("compare", report.parent / "cnn-soft-gru", twin, "--format=markdown").stdout
    assert "| a\\|twin |" in table and "0.0 (0.0 to 0.0) | within noise" in table
    other = attncli.train(data=write_photos(tmp_path / "other", 30, seed=1), **TINY)
    assert "different val data" in attn("compare", twin, other.path, status=1).stderr


def test_changed_captions_are_trained_on_again(attn, photos):
    arguments = "compare", "--attention=none", "--out=grid", *flags(data=photos, **TINY)
    attn(*arguments)
    (photos / "captions.csv").write_text((photos / "captions.csv").read_text().replace("red", "pink"))
    result = attn(*arguments)
    assert "has changed" in result.stderr and "cnn-none-gru-2" in result.stdout
    assert "pink" in Path("grid/cnn-none-gru-2/model.json").read_text()
    assert "pink" not in Path("grid/cnn-none-gru/model.json").read_text()
    assert "Epoch" not in attn(*arguments).stderr


def test_all_runs_twice(attn, run):
    for name in "ab":
        shutil.copytree(run, f"runs/{name}")
    first = attn("compare", *sorted(Path("runs").iterdir()))
    again = attn("compare", *sorted(Path("runs").iterdir()))
    assert again.stdout == first.stdout and "Passing over runs/compare-" in again.stderr
    assert "best constant caption" in first.stderr


def test_a_users_report_is_kept(attn, run):
    (report := Path("report.html")).write_text("mine")
    assert "--overwrite" in attn("compare", run, "--out=.", status=1).stderr and report.read_text() == "mine"
    attn("compare", run, "--out=.", "--overwrite")
    attn("compare", run, "--out=.")
    assert "Learning curves" in report.read_text()


def test_a_cut_history(attn, run):
    whole = attncli.Run(run).history
    (run / "history.jsonl").write_bytes((run / "history.jsonl").read_bytes()[:-40])
    assert f"history.jsonl:{len(whole)} is damaged" in attn("compare", run).stderr
    assert attncli.Run(run).history == whole[:-1]


def test_seeds_and_options_are_lists(attn, photos):
    settings = flags(data=photos, out="grid", **TINY | {"epochs": 1})
    arguments = "compare", "--attention=soft,none", "-oattention.hidden=8,16", "--format=csv", *settings
    rows = list(csv.DictReader(attn(*arguments, "--seed=0,1").stdout.splitlines()))
    names = {"cnn-soft-gru-attention.hidden=8", "cnn-soft-gru-attention.hidden=16", "cnn-none-gru"}
    assert {row["Model"] for row in rows} == names and {row["Seeds"] for row in rows} == {"2"}
    config = attncli.Run(Path("grid/cnn-soft-gru-attention.hidden=16-seed1")).config
    assert (config["seed"], config["options"]["attention.hidden"]) == (1, 16)

    twins = [shutil.copytree(f"grid/cnn-none-gru-seed{seed}", name) for seed, name in enumerate("ab")]
    ciders = [attncli.load(run).evaluate("val", {"max_length": 3})["cider"] for run in twins]
    (row,) = csv.DictReader(attn("compare", *twins, "--max-length=3", "--format=csv").stdout.splitlines())
    assert (row["Model"], row["Verdict"], row["CIDEr-D gap low"]) == ("a, b", "best", "0.0")
    spread = float(row["CIDEr-D"]), float(row["CIDEr-D deviation"])
    assert spread == pytest.approx((np.mean(ciders), np.std(ciders, ddof=1)), abs=0.051)


def test_a_datasets_option_is_no_list_and_values_get_folders_of_their_own():
    grid = combinations({"encoder": "timm", "options": {"dataset.caption": "a,b", "encoder.name": "a/b,a_b"}})
    assert [each["options"] for each in grid.values()] == [
        {"dataset.caption": "a,b", "encoder.name": name} for name in ("a/b", "a_b")
    ]


@pytest.mark.parametrize(
    ("option", "message"),
    [("--seed=0,x", "--seed should be"), ("--seed=0,", "empty place"), ("--metrics=blue", "Unknown metric")],
)
def test_a_mistake_does_not_wait_for_training(attn, photos, option, message):
    assert message in attn("compare", option, *flags(data=photos, **TINY), status=1).stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("ours", "best", "over_pictures", "verdict"),
    [
        ([70, 71, 72], [80, 81, 82], 1, "worse"),
        ([70, 80], [76, 84], 1, "within noise"),
        ([70, 71, 72], [80, 81, 82], 12, "within noise"),
        ([70], [80], 1, "behind (one seed)"),
        ([70], [80, 81, 82], 1, "behind (one seed)"),
    ],
)
def test_verdicts(ours, best, over_pictures, verdict):
    samples = np.mean(ours) + np.linspace(-over_pictures, over_pictures, 100)
    gap = gap_between(
        Estimate(np.array(ours), samples), Estimate(np.array(best), np.full(100, np.mean(best)))
    )
    assert gap.verdict == verdict


def test_the_interval_over_seeds_is_students():
    ours, best = np.array([70.0, 73, 71]), np.array([80.0, 85])
    gap = gap_between(*(Estimate(seeds, np.full(9, seeds.mean())) for seeds in (ours, best)))
    assert (gap.low, gap.high) == pytest.approx(ttest_ind(ours, best).confidence_interval(), abs=0.01)


def test_the_last_metric_ranks_and_lower_may_be_better(attn, run):
    Path("errors.py").write_text(
        "from attncli.api import Metric\n"
        "class Errors(Metric):\n"
        "    lower_is_better = True\n"
        "    def measure(self, truth, captions):\n"
        "        return [caption.plain not in truth.captions for caption in captions]\n"
    )
    untrained = attncli.train(
        data=attncli.Run(run).config["data"], out="raw", **TINY | {"epochs": 1, "lr": 0}
    )
    table = attn("compare", untrained.path, run, "--metrics=bleu,errors.py:Errors", "--format=csv").stdout
    best, other = csv.DictReader(table.splitlines())
    assert (best["Model"], other["Verdict"]) == ("run", "behind (one seed)")
    assert float(other["Errors gap"]) > 0 and "BLEU-4" in best and "CIDEr-D" not in best


def test_latex_keeps_a_users_text_as_text():
    table = [
        ["Model", "Score", "Gap"],
        [r"[a]_b & 5% \input{x}", Spread(1.5, 0.2), Interval(-1.0, -2.0, 0.5)],
    ]
    assert FORMATS["latex"](table).splitlines()[4] == (
        r"{[}a]\_b \& 5\% \textbackslash{}input\{x\} & 1.5 $\pm$ 0.2 & $-$1.0 ($-$2.0 to 0.5) \\"
    )
