"""A worker's part in visiting pages again."""
