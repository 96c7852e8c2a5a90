"""Trains the cost model: graph networks that predict a lowered module's run time."""
