"""Before the engine starts: settings, arguments, and entering the crawl."""
