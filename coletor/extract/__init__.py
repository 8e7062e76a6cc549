"""Bytes in, links or fields out."""
