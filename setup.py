from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="hierarchical-skills",
    version="0.2.0",
    description="Reinforcement learning with skills: skill graphs, skill discovery and low-level controllers",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.11",
    # Installed as skills.envs, because most RL projects have a top-level envs/ of their own.
    packages=[*find_packages(include=["skills", "skills.*"]), "skills.envs"],
    package_dir={"skills": "skills", "skills.envs": "envs"},
    package_data={"skills": ["py.typed", "*/*.toml", "report/page/*"]},
    # `make check-lowest` tests the lower bounds.
    install_requires=[
        "cloudpickle>=3",
        "gymnasium>=1.3,<2",
        "matplotlib>=3.8.4",
        "minigrid>=3,<4",
        "networkx>=3.4",
        "numpy>=2",
        "pillow>=10.1",
        "pyyaml>=6",
        "tensorboardX>=2.6",
        "threadpoolctl>=3.5",
        "torch>=2.6",
        "tqdm>=4.60",
    ],
    extras_require={
        "atari": ["ale-py>=0.12"],  # Earlier ones cannot serialise a state.
        # Snapshots are not exact before mujoco 3.3.6.
        # From 3.12, Gymnasium-Robotics 1.4.2 fails an assertion when it makes Fetch, Hand or Franka.
        "mujoco": ["gymnasium[mujoco]", "gymnasium-robotics>=1.4", "mujoco>=3.3.6,<3.12"],
        "ray": ["ray>=2.48"],  # Workers on 2.45 and earlier crash when torch frees an array.
        "bench": [
            "bsuite>=0.3.5",
            "crafter>=1.8",
            "minatar>=1.0.15",
            "ogbench>=1.2",
            "sbx-rl>=0.28",
            "stable-baselines3>=2.9",
        ],
        "dev": [
            *("import-linter", "mypy", "ruff", "types-PyYAML", "types-tqdm"),
            *("opencv-python-headless", "playwright", "pydot", "pytest", "pytest-xdist"),
        ],
    },
    entry_points={
        "console_scripts": ["skills = skills.cli:main"],
        "skills.adapters": [
            "atari = skills.envs.atari:Atari",
            "montezuma = skills.envs.atari_games:MontezumaRevenge",
            "pitfall = skills.envs.atari_games:Pitfall",
            "private_eye = skills.envs.atari_games:PrivateEye",
            "classic = skills.envs.classic:ClassicControl",
            "maze = skills.envs.mujoco:Maze",
            "mujoco = skills.envs.mujoco:MuJoCo",
            "minigrid = skills.envs.minigrid:MiniGrid",
            "minigrid_predicates = skills.envs.minigrid_predicates:MiniGridPredicates",
            "toytext = skills.envs.toytext:ToyText",
        ],
    },
)
