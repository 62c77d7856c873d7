from types import SimpleNamespace

import numpy as np
import pytest

from skills.core.intervals import mean_interval
from skills.runtime.config.run import RunConfig
from skills.runtime.loop.selection import Progress, Selection

LUCKY, STEADY = [7, 7, 20, 20, 150, 170], [38, 40, 42, 40]


def chosen(tests, eval_cut):
    """The index of the best of these tests, each a list of returns."""
    scores = (
        {
            "mean": float(np.mean(returns)),
            "interval": mean_interval(returns),
            "returns": returns,
            "lengths": [1] * len(returns),
        }
        for returns in tests
    )
    evaluator = SimpleNamespace(send=lambda *_: None, receive=scores.__next__)
    spec, progress = SimpleNamespace(run=RunConfig(env="any", eval_cut=eval_cut), method=None), Progress()
    selection = Selection(spec, None, evaluator, False, progress, lambda *_: None)
    for index in range(len(tests)):
        selection.start_test({"policy": None, "at": index})
        selection.end_test()
    return progress.chosen["at"]


@pytest.mark.parametrize(
    ("tests", "eval_cut", "best"),
    [
        ([LUCKY, STEADY], None, 0),
        ([LUCKY, STEADY], 100, 1),
        ([STEADY, LUCKY], 100, 1),
        ([STEADY, [30, 40]], 100, 0),  # The floor is 38.
        ([[10, 30], [9, 9]], 100, 0),  # The interval reaches far below 10, and no return does.
        ([[5], [3]], 100, 0),
    ],
)
def test_among_few_long_episodes_luck_does_not_choose_the_policy(tests, eval_cut, best):
    assert chosen(tests, eval_cut) == best
