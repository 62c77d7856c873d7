"""Reinforcement learning with skills."""
