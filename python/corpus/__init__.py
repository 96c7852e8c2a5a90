"""Corpora: folders of HLO modules with a manifest, and the ways to make them."""
