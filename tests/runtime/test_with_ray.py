"""Against a real cluster of two nodes, on loopback."""

import importlib.util
import json
import signal
import socket
import tempfile
import threading
from pathlib import Path

import pytest
from runtime.toys import FLAGS, QUIET, SMALL, SMALL_FLAGS, Corridor, Mapped, arm, eventually, learned, summary

import skills

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="ray is not installed")


@pytest.fixture(scope="module")
def ray_home():
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:  # Socket paths must be short.
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system, this keeps Ray to loopback.
        patch.setenv("RAY_worker_niceness", "0")  # Or on a busy machine its workers starve.
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
        for name in ("HOME", "RAY_TMPDIR", "TMPDIR"):
            patch.setenv(name, home)
        # Even with usage reporting off, this server asks cloud providers where it runs, and tells Ray that it is off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        yield


@pytest.fixture(scope="module")
def cluster(ray_home):
    import ray
    from ray.cluster_utils import Cluster

    alert = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    head = {"num_cpus": 0, "include_dashboard": False, "no_monitor": True, "_system_config": alert}
    cluster = Cluster(initialize_head=True, head_node_args=head, shutdown_at_exit=False)
    try:
        cluster.add_node(num_cpus=1)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


def replace_node(cluster):
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    cluster.add_node(num_cpus=1)


def test_an_address_with_no_cluster_is_bad_input(ray_home, refused):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert "Cannot join the Ray cluster" in refused(f"explore runtime.toys:Corridor --workers 2 --ray {address}")


@pytest.mark.parametrize("overlap", [False, True])
def test_a_graph_spread_over_ray_is_the_graph_of_local_workers(cluster, tmp_path, overlap):
    settings = QUIET | SMALL | {"adapter": Mapped, "steps": 600, "workers": 2, "overlap": overlap}
    actors = len(cluster.global_state.actor_table(None))
    skills.explore(Corridor, out=tmp_path / "ray", ray=cluster.address, **settings)
    skills.explore(Corridor, out=tmp_path / "local", **settings)
    assert learned(tmp_path / "ray") == learned(tmp_path / "local")
    assert len(cluster.global_state.actor_table(None)) == actors + 1
    assert "ray" not in json.loads((tmp_path / "ray" / "config.json").read_text())


def test_a_graph_that_loses_a_node_stops_and_resumes_with_nothing_lost(cluster, cli, tmp_path, monkeypatch):
    explore = "explore runtime.toys:Corridor --adapter runtime.toys:Mapped --steps 2400 --workers 2"
    explore += f" {FLAGS} {SMALL_FLAGS}"
    with monkeypatch.context() as patch:
        arm(patch, 700, lambda: replace_node(cluster), run="ray")
        stopped = cli(f"{explore} --checkpoint-minutes 0 --out ray --ray {cluster.address}")
    assert (stopped.status, "A Ray worker was lost" in stopped.err) == (1, True)
    assert 0 < summary("ray")["steps"] < 2400
    assert cli(f"resume ray --ray {cluster.address}").status == cli(f"{explore} --out local").status == 0
    assert learned("ray") == learned("local")


def test_a_sweep_outlives_a_node(cluster, cli, tmp_path, caplog):
    marker, run = tmp_path / "waiting", tmp_path / "out" / "a2c" / "seed-0"
    settings = {"env": "runtime.toys:troubled", "env_kwargs": {"marker": str(marker), "act": "wait"}, "steps": 1200}
    Path("s.json").write_text(
        json.dumps(QUIET | settings | {"command": "train", "algorithm": "a2c", "checkpoint_minutes": 0})
    )
    first_rows = []

    def sabotage():
        try:
            eventually(lambda: marker.exists() and (run / "summary.json").exists() and summary(run)["steps"] > 0)
            first_rows.append((run / "metrics.csv").read_text())
            replace_node(cluster)
        except BaseException:
            signal.raise_signal(signal.SIGTERM)  # Or the sweep would wait for a node for ever.
            raise

    saboteur = threading.Thread(target=sabotage)
    saboteur.start()
    status = cli(f"sweep s.json --out out --ray {cluster.address}").status
    saboteur.join()
    assert (status, summary(run)["status"], summary(run)["steps"]) == (0, "finished", 1200)
    assert "will go on from its checkpoint. A Ray worker was lost" in caplog.text
    assert (run / "metrics.csv").read_text().startswith(first_rows[0])  # Timings and all, so it was not begun anew.
    assert cli(f"eval {run}").status == 0
