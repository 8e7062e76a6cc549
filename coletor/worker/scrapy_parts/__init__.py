"""Scrapy's components, made to pass through the frontier."""
