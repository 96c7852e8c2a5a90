"""The xla-ml command. Each module holds one subcommand's flags, over a library function."""
