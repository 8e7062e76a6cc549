"""A local index of a crawl's store: its entries by URL, and its text by word."""
