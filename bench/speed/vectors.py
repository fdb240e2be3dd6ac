"""Makes synthetic vectors, because the model would need an hour to embed a million texts.

A text's vector is the sum of the model's vectors of its sentences, so similar texts still lie together.
"""

import struct

import numpy as np

from speed.rig import Rig
from speed.workload import Workload, Write
from treemem_core.search.document import text_hash
from treemem_core.store import vectors
from treemem_schemas.fields import DEFAULT_TENANT


class Vectors:
    """Embeds the workload's sentences once, and derives the vector of any text from them."""

    def __init__(self, rig: Rig, workload: Workload) -> None:
        self._workload, self._model = workload, rig.runtime.settings.embedder
        self._of_sentence = rig.runtime.models.embedder(self._model).embed(workload.sentences)

    def store(self, rig: Rig, writes: list[Write]) -> None:
        """Leaves the tables as if the embed and extract workers had caught up."""
        head = struct.pack(">HH", self._of_sentence.shape[1], 0)
        stored = {hash for (hash,) in rig.sql("SELECT text_hash FROM vectors")}
        with rig.runtime.database.write() as connection:
            vectors.choose(connection, self._model)
            statement = "COPY vectors (tenant, model, text_hash, embedding) FROM STDIN (FORMAT BINARY)"
            with connection.cursor().copy(statement) as copy:
                copy.set_types(["text", "text", "bytea", "bytea"])
                for sentences in dict.fromkeys(write.sentences for write in writes):
                    if (hash := text_hash(self._workload.text(sentences))) not in stored:
                        stored.add(hash)
                        vector = self._of_sentence[list(sentences)].sum(axis=0)
                        unit = (vector / np.linalg.norm(vector)).astype(">f4")
                        copy.write_row((DEFAULT_TENANT, self._model, hash, head + unit.tobytes()))
        rig.sql("TRUNCATE embed_queue, extract_queue")
        # Upkeep's overviews get no synthetic vector, and packing would wait for theirs for good.
        with rig.runtime.database.write() as connection:
            vectors.queue_missing(connection, self._model)
        rig.sql("VACUUM ANALYZE spaces, nodes, history, tasks, journal, search_documents, vectors")
        rig.sql("CHECKPOINT")
