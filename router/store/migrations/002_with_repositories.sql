-- A task's checkout of one repository.
CREATE TABLE checkouts (
    task_id BIGINT NOT NULL,
    repo TEXT NOT NULL,
    directory TEXT NOT NULL,  -- Within the task's folder.
    branch TEXT NOT NULL,
    base TEXT NOT NULL,  -- The branch that a pull request would go into.
    start TEXT NOT NULL,  -- Where an existing branch stood when it was checked out. Empty for the task's own.
    fork_number BIGINT NOT NULL,  -- The pull request, if `branch` is a copy of a fork's.
    held_fork INTEGER NOT NULL,  -- 1 once a fork's code has been in the task's folder.
    saved TEXT NOT NULL,  -- The last commit of the task's work.
    pushed TEXT NOT NULL,  -- The last commit that the task pushed.
    refused INTEGER NOT NULL,  -- 1 if the remote turned down the last push.
    checked TEXT NOT NULL,  -- The last commit that passed the repository's check, and then that check.
    verified TEXT NOT NULL,  -- What the pull request's description ends with, once that commit is pushed.
    opening INTEGER NOT NULL DEFAULT 0,  -- 0 if `open_pull_request` found one open, and so asked only for a push.
    PRIMARY KEY (task_id, repo)
);

-- A git pack of the commits that lead to `checkouts.saved`, so that any node can go on from them.
CREATE TABLE saved_commits (
    task_id BIGINT NOT NULL,
    repo TEXT NOT NULL,
    pack {blob} NOT NULL,
    PRIMARY KEY (task_id, repo)
);

-- The pull requests that tasks have opened or pushed to, as last seen.
CREATE TABLE pull_requests (
    task_id BIGINT NOT NULL,
    repo TEXT NOT NULL,
    number BIGINT NOT NULL,
    top_id BIGINT NOT NULL,  -- The task whose card shows it: the plan, if there is one.
    url TEXT NOT NULL,
    title TEXT NOT NULL,
    branch TEXT NOT NULL,
    state TEXT NOT NULL,  -- open, merged or closed
    ci TEXT NOT NULL DEFAULT '',  -- pending, passed or failed. Empty if nothing has reported.
    review TEXT NOT NULL DEFAULT '',  -- approved or changes_requested
    conflicts INTEGER NOT NULL DEFAULT 0,
    draft INTEGER NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT '',  -- Why the rest may be out of date.
    seen TEXT NOT NULL,  -- The comments, failures and conflicts that the task has been told of.
    wakes INTEGER NOT NULL DEFAULT 0,
    may_wake INTEGER NOT NULL DEFAULT 1,
    news_at DOUBLE PRECISION,  -- Since when there is news that the task has not been told.
    poll_at DOUBLE PRECISION,  -- Set while it is followed.
    active_at DOUBLE PRECISION NOT NULL,
    merged_at DOUBLE PRECISION,  -- When the merge was seen. It is set once, and for one of the tasks only.
    PRIMARY KEY (task_id, repo, number)
);
CREATE INDEX pull_requests_to_poll ON pull_requests (poll_at) WHERE poll_at IS NOT NULL;
CREATE INDEX pull_requests_by_card ON pull_requests (top_id);
CREATE INDEX pull_requests_by_number ON pull_requests (repo, number);
CREATE INDEX pull_requests_merged ON pull_requests (merged_at) WHERE merged_at IS NOT NULL;
