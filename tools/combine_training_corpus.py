"""Combines corpora: combine_training_corpus.py CORPUS... --output_dir=DIR"""

from xla_ml.cli.main import main

if __name__ == "__main__":
    main("corpus", "combine")
