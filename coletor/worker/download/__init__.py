"""From a leased request to a response: gates, robots.txt, the address guard and HTTP."""
