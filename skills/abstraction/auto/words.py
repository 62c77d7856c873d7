"""Says what an automatic abstraction has found: in a sentence, and as a Python function."""

from __future__ import annotations

from collections.abc import Collection

from skills.abstraction.auto.abstraction import AutoAbstraction

_MOST_NAMED = 8
_HELPERS = '''

def measure(weights, what):
    rows, columns = np.indices(weights.shape)
    count = weights.sum()
    return count if what == "count" else ((columns if what == "x" else rows) * weights).sum() / (count or 1)


def colour(image, name, what):
    """For an image of bytes [height, width, 3], cut to four levels of each."""
    return measure((image // 64 == [int(digit, 16) // 4 for digit in name[1:]]).all(axis=2), what)


def plane(planes, number, what):
    """For planes [height, width, number]."""
    return measure(planes[:, :, number].astype(float), what)
'''


def sentence(auto: AutoAbstraction, changed: Collection[int]) -> str:
    """`changed` holds the latched variables that some node has."""
    found = auto.description

    def named(numbers: Collection[int]) -> str:
        names = [auto.variables[number].name for number in sorted(numbers)]
        names = [name if len(name) < 60 else name[:50] + "...])" for name in names]
        return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)

    groups = {
        "position": found.steered,
        "area": () if found.area is None else (found.area,),
        "progress": {*changed} - {found.area},
        "hazards": {number for number, _, _ in found.hazards},
        "signs of death": [number for number, _ in found.signs],
        "ignored as clocks or hazards": {*found.moving} - {number for number, _, _ in found.hazards},
        "ignored as noise": found.noise,
    }
    parts = [f"{title}: {named(numbers)}" for title, numbers in groups.items() if numbers]
    parts += [f"dropped as duplicates: actions {', '.join(map(str, found.duplicates))}"] * bool(found.duplicates)
    nothing = "nothing that the actions steer was found, so the flat worker learns the task"
    return "; ".join(parts if found.steered else [nothing, *parts])


def source(auto: AutoAbstraction, changed: Collection[int]) -> str:
    """A module with a function that tells the same states apart."""
    found, names = auto.description, [variable.name for variable in auto.variables]
    starts = [f"float({names[number]}) - {found.start[number]:.9g}" for number in found.steered]
    steps = [f"({start}) / {unit:.9g}" for start, unit in zip(starts, found.units, strict=True)]
    lines = [f"int(({own} + 0.5) // {found.width:g}),  # position" for own in steps]
    lines += [f"float({names[number]}),  # progress" for number in sorted(changed)]
    body = "".join(f"        {line}\n" for line in lines)
    helpers = _HELPERS if "colour(" in body or "plane(" in body else ""
    return f"import numpy as np\n{helpers}\n\ndef abstract(obs, info):\n    return (\n{body}    )\n"
