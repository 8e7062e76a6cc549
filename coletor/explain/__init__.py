"""Say what became of a URL, and why a host waits."""
