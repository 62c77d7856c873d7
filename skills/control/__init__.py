"""Flat controllers, one algorithm a file, and the parts that they share."""
