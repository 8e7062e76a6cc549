"""The spiders that come with coletor."""
