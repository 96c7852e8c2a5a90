"""Timing programs beside stock XLA, and keeping what was measured."""
