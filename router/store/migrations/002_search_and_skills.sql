-- What can be searched for. Each store's own full-text index over `terms` is in the folder named for that store.
CREATE TABLE search_entries (
    id {id},  -- In order of age. What was there before format 2 counts down from -1.
    kind TEXT NOT NULL,  -- task, answer or note
    source BIGINT NOT NULL,  -- The task, the inbox row that was answered, or the note.
    space TEXT NOT NULL,
    requester TEXT NOT NULL,
    schedule_id BIGINT,
    at DOUBLE PRECISION,
    origin TEXT,  -- Of an answer.
    revision INTEGER NOT NULL DEFAULT 0,
    terms TEXT,  -- Unset until the text has been indexed.
    text TEXT NOT NULL
);
CREATE UNIQUE INDEX search_entries_by_source ON search_entries (kind, source);
CREATE INDEX search_entries_waiting ON search_entries (id) WHERE terms IS NULL;

-- Earlier tasks and answers are added in the background, from these ids down.
INSERT INTO facts (key, value) SELECT 'unindexed_tasks', CAST(id AS TEXT) FROM tasks ORDER BY tasks.id DESC LIMIT 1;
INSERT INTO facts (key, value) SELECT 'unindexed_answers', CAST(id AS TEXT) FROM outbox ORDER BY outbox.id DESC LIMIT 1;
INSERT INTO search_entries (kind, source, space, requester, text) SELECT 'note', id, space, '', text FROM notes;

-- A filter by teammate, platform or tag also stays within these indexes, however few tasks it matches.
DROP INDEX tasks_by_state;
CREATE INDEX tasks_by_state ON tasks (state, id, kind, owner, platform, title);
DROP INDEX tasks_by_space;
CREATE INDEX tasks_by_space ON tasks (space, state, id, owner, platform, route) WHERE kind <> 'message';
DROP INDEX tasks_by_requester;
CREATE INDEX tasks_by_requester ON tasks (requester, state, id, owner, platform, route) WHERE kind <> 'message';

-- The role of the person whose words a note is: 2 for a member and 3 for an admin. 0 for what an agent found.
ALTER TABLE notes ADD COLUMN role INTEGER NOT NULL DEFAULT 0;
UPDATE notes SET role = 2 WHERE author NOT LIKE '% for %';

-- Every approved version of the skills that were taught in chat.
CREATE TABLE skills (
    space TEXT NOT NULL,  -- Empty for the whole team.
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    in_use INTEGER NOT NULL,
    description TEXT NOT NULL,
    author TEXT NOT NULL,
    approver TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (space, name, version)
);
CREATE UNIQUE INDEX skills_in_use ON skills (space, name) WHERE in_use = 1;

CREATE TABLE skill_uses (
    task_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    source TEXT NOT NULL,  -- In words, such as "this space, version 2".
    at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (task_id, name, source)
);
