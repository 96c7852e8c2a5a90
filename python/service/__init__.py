"""The environment's compiler over gRPC."""
