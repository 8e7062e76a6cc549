"""WARC files and records."""
