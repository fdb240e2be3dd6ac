-- How far consolidation has read each space. Without a row, it starts from the beginning.
CREATE TABLE consolidations (
    space_id uuid PRIMARY KEY,
    through  text COLLATE "C" NOT NULL
);
ALTER TABLE consolidations ENABLE ROW LEVEL SECURITY;
