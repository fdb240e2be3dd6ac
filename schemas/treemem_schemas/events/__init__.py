"""Declares the event types, one file for each family, and offers them all under this one name."""

# Importing a family registers its types. The stars let a new type be added without touching this file.
# ruff: noqa: F403
from treemem_schemas.data import Data as Data
from treemem_schemas.data import FirstWritten as FirstWritten
from treemem_schemas.data import Timed as Timed
from treemem_schemas.events.consolidation import *
from treemem_schemas.events.documents import *
from treemem_schemas.events.edits import *
from treemem_schemas.events.envelope import *
from treemem_schemas.events.erasure import *
from treemem_schemas.events.markers import *
from treemem_schemas.events.plans import *
from treemem_schemas.events.statements import *
from treemem_schemas.events.tasks import *
from treemem_schemas.events.undo import *
from treemem_schemas.events.worker_events import *
