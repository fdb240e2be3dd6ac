import sys

from treemem_cli.main import main

sys.exit(main())
