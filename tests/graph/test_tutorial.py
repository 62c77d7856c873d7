import re
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tutorial_works_as_written(cli, capsys, monkeypatch):
    page = (ROOT / "docs" / "tutorial.md").read_text()
    (module, script, nodes), blocks = (re.findall(rf"```{kind}\n(.*?)```", page, re.S) for kind in ("python", "sh"))
    Path("courier.py").write_text(module)
    Path("play.py").write_text(script)
    Path("nodes.py").write_text(nodes)
    outcomes = [cli(line.removeprefix("skills ")) for line in "".join(blocks).splitlines()]
    assert [outcome.status for outcome in outcomes] == [0, 0, 0, 0]
    monkeypatch.syspath_prepend(".")
    runpy.run_path("play.py")
    assert capsys.readouterr().out == f"1.0 {4 * 4 * 2 + 1}\n"  # Cells, with the parcel and without, and the delivery.
    del sys.modules["courier"], sys.modules["nodes"]
