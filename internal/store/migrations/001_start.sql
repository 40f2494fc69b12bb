CREATE TABLE pgjudge.approvals (
    id        text PRIMARY KEY,
    user_name text NOT NULL,
    holder    bigint NOT NULL, -- the advisory lock of the replica that waits for the decision
    created   timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires   timestamptz NOT NULL,
    request   json,            -- erased by the decision, since it holds rows and values
    action    text CHECK (action IN ('approved', 'denied', 'expired', 'withdrawn')),
    approver  text NOT NULL DEFAULT '',
    comment   text NOT NULL DEFAULT ''
);
CREATE INDEX approvals_pending ON pgjudge.approvals (user_name) WHERE action IS NULL;
CREATE INDEX approvals_created ON pgjudge.approvals (created);

CREATE TABLE pgjudge.opinions (
    hash    text PRIMARY KEY,
    answer  text NOT NULL,
    created timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX opinions_created ON pgjudge.opinions (created);

CREATE TABLE pgjudge.notes (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    database  text NOT NULL,
    user_name text NOT NULL,
    note      text NOT NULL,
    digest    bytea NOT NULL, -- of the note, which may be too long for an index
    UNIQUE (database, user_name, digest)
);
