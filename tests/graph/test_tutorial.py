import re
import runpy
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_tutorial_works_as_written(cli, capsys, monkeypatch):
    page = (ROOT / "docs" / "tutorial.md").read_text()
    (module, script), (commands,) = (re.findall(rf"```{kind}\n(.*?)```", page, re.S) for kind in ("python", "sh"))
    Path("courier.py").write_text(module)
    Path("play.py").write_text(script)
    outcomes = [cli(line.removeprefix("skills ")) for line in commands.splitlines()]
    assert [outcome.status for outcome in outcomes] == [0, 0, 0]
    monkeypatch.syspath_prepend(".")
    runpy.run_path("play.py")
    assert capsys.readouterr().out == "1.0 19\n"
    del sys.modules["courier"]
