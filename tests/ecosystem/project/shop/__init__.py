"""An ordinary Scrapy project. It knows of coletor only through one line of its settings."""
