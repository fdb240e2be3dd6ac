"""The judgements of extraction. They read a space, and give a result for a worker to append."""
