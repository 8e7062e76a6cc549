"""Where nodes come from: this machine, scrapyd servers or EC2."""
