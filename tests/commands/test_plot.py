import json
from pathlib import Path

import numpy as np
import pytest

from skills.report.curves import interquartile_mean, over_seeds, parse_curves


def fake_run(path, algorithm="ppo", value=1.0, **config):
    Path(path).mkdir(parents=True)
    Path(path, "run.json").write_text(json.dumps({"format": 1, "command": "train", "algorithm": algorithm}))
    Path(path, "config.json").write_text(json.dumps({"env": "nowhere:$make$"} | config))
    Path(path, "metrics.csv").write_text(f"step,seconds,name,value\n100,1,eval/mean,0\n200,3,eval/mean,{value}\n")


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert interquartile_mean(np.array([100.0, 2, 4, -50, 9, 1, 1000, 5])) == 5  # 2, 4, 5 and 9.
    assert interquartile_mean(np.array([[1.0, 0], [2, 0], [6, 3]])).tolist() == [3, 1]


def test_seeds_are_compared_only_where_all_have_data():
    band = over_seeds([(np.array([0.0, 10, 20]), np.array([0.0, 10, 20])), (np.array([5.0, 15]), np.array([1.0, 1]))])
    assert (band.x.tolist(), band.middle.tolist()) == ([5, 10, 15], [3, 5.5, 8])
    assert (band.low.tolist(), band.high.tolist()) == ([1, 1, 1], [5, 10, 15])  # A quarter of resamples are one run.


def test_the_interval_narrows_as_a_standard_error_does():
    band = over_seeds([(np.zeros(1), value[None]) for value in np.random.default_rng(0).normal(size=400)])
    # The interquartile mean of a unit normal has variance 1.2 / n.
    assert band.high - band.low == pytest.approx(2 * 1.96 * (1.2 / 400) ** 0.5, rel=0.2)


def test_rows_are_sorted_and_broken_ones_passed_over():
    text = "step,seconds,name,value\n9,2,a,1\n3,1,a,5\n4,1,a,nan\nbad\n9,2,a,7\n12,3,a,1"
    assert parse_curves(text)["a"].tolist() == [[3, 1, 5], [9, 2, 7]]


def test_runs_are_grouped_over_seeds_and_named_by_what_differs(cli):
    for seed in range(2):
        fake_run(f"all/slow/{seed}", seed=seed, layout_seed=seed, net={"lr": 0.1})
        fake_run(f"all/fast/{seed}", seed=seed, layout_seed=seed, net={"lr": 0.5})
    fake_run("other", "dqn", epsilon=0.1)
    assert cli("plot all other all/slow/0 --out a.svg --x time").out.splitlines() == [
        "ppo, net.lr=0.5: all/fast/0, all/fast/1",
        "ppo, net.lr=0.1: all/slow/0, all/slow/1",
        "dqn: other",
        "Plot: a.svg",
    ]
    figure = Path("a.svg").read_text("utf-8")
    assert all(
        f">{text}<" in figure for text in ("ppo, net.lr=0.1 (2 runs)", "dqn (1 run)", "seconds", "nowhere:$make$")
    )


def test_formats_and_the_default_name(cli):
    fake_run("run")
    Path("plot-1.png").write_text("mine")
    cli("plot run")
    cli("plot run --out a.PDF")
    starts = [Path(name).read_bytes()[:4] for name in ("plot-1.png", "plot-2.png", "a.PDF")]
    assert starts == [b"mine", b"\x89PNG", b"%PDF"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nothing", "holds no run"),
        ("run --metric eval/men", "Did you mean 'eval/mean'"),
        ("run --out a.jpg", ".png or"),
    ],
)
def test_bad_input_is_refused(words, message, refused):
    fake_run("run")
    assert message in refused(f"plot {words}")
