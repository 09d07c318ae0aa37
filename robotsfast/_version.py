"""The release's number, which any layer may read."""

__version__ = "0.4.5"
