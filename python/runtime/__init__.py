"""What xla_ml.jax and xla_ml.tensorflow share: getting a plan for a running program."""
