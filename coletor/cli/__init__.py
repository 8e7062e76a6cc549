"""The coletor command."""
