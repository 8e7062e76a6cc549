"""A distributed Scrapy crawler on one Redis frontier."""

__version__ = "0.1.0"
