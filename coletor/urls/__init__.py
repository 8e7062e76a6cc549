"""Normalize, identify and judge URLs. Pure functions."""
