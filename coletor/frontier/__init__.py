"""Every Redis key and Lua script. Knows nothing of Scrapy's engine."""
