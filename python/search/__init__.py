"""Searching for good plans, by measurement and by the cost model."""
