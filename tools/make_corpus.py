"""Makes a corpus of HLO files: make_corpus.py FILE_OR_FOLDER --output_dir=DIR"""

from xla_ml.cli.main import main

if __name__ == "__main__":
    main("corpus", "hlo")
