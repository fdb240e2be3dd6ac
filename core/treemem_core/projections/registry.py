"""Lists the projections that derive data from the tree. Each gets a job and a queue of its name."""

from typing import Any

from treemem_core.projections.graph import GraphProjection
from treemem_core.projections.runner import Projection, ProjectionRunner
from treemem_core.projections.search import SearchProjection
from treemem_core.store.database import Database

PROJECTIONS: list[Projection[Any]] = [SearchProjection(), GraphProjection()]


def make_runners(database: Database) -> dict[str, ProjectionRunner[Any]]:
    """Returns a runner for each projection, by name."""
    return {projection.name: ProjectionRunner(database, projection) for projection in PROJECTIONS}
