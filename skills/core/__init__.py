"""Maths, networks, replay, space codecs and protocols. No I/O."""
