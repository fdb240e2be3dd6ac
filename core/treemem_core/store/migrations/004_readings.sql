-- Stores the reading that treemem's own model gives a passage beside its vector, and lists each space's
-- statements by category. The search projection fills the new column when it derives its documents again.

ALTER TABLE vectors ADD reading bytea;

-- It is NULL unless the node is an active memory, or a turn that may state one. It is '' for no category.
ALTER TABLE search_documents ADD category text COLLATE "C";
CREATE INDEX search_documents_by_category ON search_documents (space_id, category, revision)
WHERE category IS NOT NULL;
