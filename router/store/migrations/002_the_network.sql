-- Hosts that an admin has allowed from chat. Those in the config are not stored.
CREATE TABLE allowed_hosts (
    id {id},
    host TEXT NOT NULL,
    space TEXT NOT NULL,
    task_id BIGINT NOT NULL,  -- The one task that may read from it, or 0 for the whole space.
    person TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL
);
CREATE UNIQUE INDEX allowed_hosts_by_space ON allowed_hosts (space, task_id, host);

-- What tasks have asked of hosts and connections. One row stands for the like requests of one command or tool call.
CREATE TABLE traffic (
    id {id},
    task_id BIGINT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    host TEXT NOT NULL,
    connection TEXT NOT NULL,  -- Empty for an allowed host.
    request TEXT NOT NULL,  -- For a connection, the method and the path without its query.
    status INTEGER NOT NULL,  -- For a connection, the answer's status. Otherwise 0.
    problem TEXT NOT NULL,  -- Why they were refused or failed, if they were.
    requests INTEGER NOT NULL,
    bytes BIGINT NOT NULL
);
CREATE INDEX traffic_by_task ON traffic (task_id);
