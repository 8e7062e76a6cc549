"""For scrapyd-deploy, which would otherwise write one. The package is set out in pyproject.toml."""

from setuptools import setup

setup()
