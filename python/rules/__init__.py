"""Local rewrites for `combine`: mining subgraphs, searching for cheaper ones, and proving rules."""
