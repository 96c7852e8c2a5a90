"""Generates the built-in corpus: make_builtin_corpus.py --output_dir=DIR"""

from xla_ml.cli.main import main

if __name__ == "__main__":
    main("corpus", "builtin")
