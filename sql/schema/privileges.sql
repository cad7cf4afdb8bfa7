CREATE TABLE recsys._privileges (
    purpose text NOT NULL,
    privilege text NOT NULL,
    name text NOT NULL,
    PRIMARY KEY (purpose, privilege, name)
);

COMMENT ON TABLE recsys._privileges IS 'Internal: what the files of sql/ allow each kind of role.';
