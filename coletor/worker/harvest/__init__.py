"""What the spiders that look for articles, files or a topic share."""
