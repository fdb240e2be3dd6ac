"""Defines the HTTP API's models: one file for each family of routes, with its requests and its replies."""

# The stars offer every model under this one name, and let a new one be added without touching this file.
# ruff: noqa: F403
from treemem_schemas.api.attachments import *
from treemem_schemas.api.common import *
from treemem_schemas.api.documents import *
from treemem_schemas.api.graph import *
from treemem_schemas.api.journal import *
from treemem_schemas.api.lessons import *
from treemem_schemas.api.lifecycle import *
from treemem_schemas.api.messages import *
from treemem_schemas.api.nodes import *
from treemem_schemas.api.plans import *
from treemem_schemas.api.review import *
from treemem_schemas.api.search import *
from treemem_schemas.api.spaces import *
from treemem_schemas.api.tasks import *
from treemem_schemas.api.transfer import *
from treemem_schemas.api.undo import *
from treemem_schemas.api.watch import *
