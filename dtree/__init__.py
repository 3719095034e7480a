"""Fast, exact decision trees from raw data frames."""

__version__ = "0.1.0"
