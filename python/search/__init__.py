"""Scoring plans by measurement, and searching for good ones."""
