"""From seeds to entries."""
