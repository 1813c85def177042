import sys

from bpfix.cli import main

sys.exit(main())
