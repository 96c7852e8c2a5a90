"""Learns the rules of `combine`, with a model that proposes them and a prover that checks them."""
