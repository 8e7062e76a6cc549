"""The web page that shows and steers crawls."""
