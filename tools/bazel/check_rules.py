"""Writes a file of rules in its plain form, unless one is unproved: check_rules.py RULES OUTPUT"""

import sys
from pathlib import Path

from xla_ml.errors import XlaMlError
from xla_ml.rules.rule import read_rules, write_proved_rules

if __name__ == "__main__":
    try:
        write_proved_rules(Path(sys.argv[2]), read_rules(Path(sys.argv[1]).resolve()))
    except XlaMlError as error:
        sys.exit(str(error))
