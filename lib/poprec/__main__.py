"""`python -m poprec`."""

import sys

from poprec.pipeline.cli import main

sys.exit(main())
