"""A sample web on loopback, and the crawls that show it."""
