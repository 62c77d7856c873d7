"""Adapters that another package installs."""

import gymnasium as gym

from skills.core.adapter import Adapter
from skills.methods.adapters import installed_adapter


class Pole(Adapter):
    @classmethod
    def matches(cls, env):
        return env.spec.id == "CartPole-v1"


def test_a_package_adds_an_adapter_and_its_broken_one_is_reported_once(tmp_path, monkeypatch, caplog):
    (package := tmp_path / "other-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: other\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[skills.adapters]\nbroken = not_there:Gone\npole = {__name__}:Pole\n")
    monkeypatch.syspath_prepend(tmp_path)
    kinds = [type(installed_adapter(gym.make(name), False)) for name in ("CartPole-v1", "Blackjack-v1")]
    assert kinds == [Pole, Adapter]
    assert caplog.text.count("not_there:Gone is passed over") == 1
