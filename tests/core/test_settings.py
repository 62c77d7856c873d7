from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pytest

from skills.core import settings
from skills.core.errors import InputError
from skills.core.settings import setting


@dataclass(frozen=True)
class Inner:
    learning_rate: float = setting(0.1, "", above=0, high=1)
    hidden: tuple[int, ...] = setting((4,), "", low=1)


@dataclass(frozen=True)
class Outer:
    steps: int = setting(1, "", low=1)
    limit: int | None = setting(5, "")
    kind: Literal["route", "Queue"] = setting("route", "")
    fast: bool = setting(False, "")
    name: str = setting("", "")
    kwargs: dict[str, Any] = setting({}, "")
    inner: Inner = Inner()


def build(values):
    return settings.build(Outer(), settings.flatten(values, {one.name: one for one in settings.walk(Outer())}))


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("steps", "2e5", 200_000),
        ("steps", "200_000", 200_000),
        ("steps", 2e5, 200_000),
        ("steps", np.int64(3), 3),
        ("steps", " 9007199254740993 ", 2**53 + 1),
        ("limit", "None", None),
        ("kind", "QUEUE", "Queue"),
        ("fast", "Yes", True),
        ("fast", np.True_, True),
        ("fast", "off", False),
        ("kwargs", '{"a": [1e-4]}', {"a": [0.0001]}),
        ("kwargs", {"a": np.arange(2)}, {"a": [0, 1]}),
        ("kwargs", None, {}),
        ("inner.learning_rate", "3e-4", 0.0003),
        ("inner.learning_rate", np.float64(0.5), 0.5),
        ("inner.learning_rate", 1, 1.0),
        ("inner.hidden", "[64, 32]", (64, 32)),
        ("inner.hidden", "64,32", (64, 32)),
        ("inner.hidden", 8, (8,)),
    ],
)
def test_values_become_plain_values_of_the_right_type(name, given, expected):
    (value,) = (one.default for one in settings.walk(build({name: given})) if one.name == name)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"steps": 2.5}, "'steps' must be a whole number, not 2.5"),
        ({"steps": True}, "whole number"),
        ({"steps": "200,000"}, "whole number"),
        ({"steps": "inf"}, "whole number"),
        ({"steps": 10**400}, "whole number"),
        ({"steps": None}, "whole number"),
        ({"steps": 0}, "'steps' must be at least 1, not 0"),
        ({"inner": {"learning_rate": "quick"}}, "'inner.learning_rate' must be a finite number, not 'quick'"),
        ({"inner.learning_rate": "nan"}, "finite"),
        ({"inner.learning_rate": 0}, "above 0"),
        ({"inner.learning_rate": 1.5}, "at most 1"),
        ({"inner.hidden": "4,0"}, "at least 1, not 0"),
        ({"kind": "stack"}, "one of route, Queue"),
        ({"fast": 2}, "true or false"),
        ({"name": 3}, "text"),
        ({"kwargs": "[1]"}, "JSON object"),
        ({"kwargs": "[" * 100_000}, "JSON object"),
        ({"kwargs": {"a": object()}}, "JSON object"),
        ({"stpes": 1}, "no setting 'stpes'. Did you mean 'steps'"),
        ({"hidden": 1}, "Did you mean 'inner.hidden'"),
        ({"inner": {"hidden": 1}, "Inner.Hidden": 2}, "'inner.hidden' is given twice"),
        ({"inner.learning-rate": 1, "inner.learning_rate": 1}, "given twice"),
    ],
)
def test_a_bad_setting_is_named(values, message):
    with pytest.raises(InputError, match=message) as caught:
        build(values)
    assert len(str(caught.value)) < 200


def test_keys_may_be_nested_dotted_dashed_or_empty():
    expected = Outer(inner=Inner(0.5, (2,)))
    assert build({"Inner": {"Learning-Rate": 0.5}, "inner.hidden": [2]}) == expected
    assert build({"inner": None}) == Outer()
