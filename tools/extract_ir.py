"""Extracts modules into a corpus: extract_ir.py jax|tensorflow|dump PATH --output_dir=DIR"""

from xla_ml.cli.main import main

if __name__ == "__main__":
    main("corpus")
