"""Scrapy extensions that come with coletor."""
