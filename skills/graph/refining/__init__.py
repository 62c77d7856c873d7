"""Keeps an automatic abstraction true as new ground is reached."""
