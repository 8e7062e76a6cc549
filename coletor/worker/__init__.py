"""The frontier inside Scrapy."""
