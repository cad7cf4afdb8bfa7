-- Version 0.1.0 marked an exported table with a comment. Erasures find it only by this constraint.
-- It is added after the locks are taken: an erasure that waited for the table would hold one of them.
DO $$
DECLARE
    export regclass;
    statement text;
BEGIN
    FOR export IN
        SELECT pg_class.oid
        FROM pg_class
        INNER JOIN pg_description ON (objoid, classoid) = (pg_class.oid, pg_class.tableoid)
        INNER JOIN pg_attribute ON attrelid = pg_class.oid AND attname = 'customer_id'
        WHERE relkind = 'r' AND relpersistence <> 't' AND description LIKE 'Written by recsys export,%'
            AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = pg_class.oid AND conname = 'recsys_export')
        GROUP BY pg_class.oid
    LOOP
        statement := format(
            'ALTER TABLE %s ADD CONSTRAINT recsys_export CHECK (customer_id IS NOT NULL) NOT VALID', export
        );
        EXECUTE statement;
    END LOOP;
EXCEPTION WHEN insufficient_privilege THEN
    RAISE insufficient_privilege USING
        MESSAGE = format('The export %s needs a constraint for erasures to find it, so nothing was changed.', export),
        HINT = 'Run recsys migrate as a superuser, or drop the table, or have its owner run: ' || statement;
END;
$$;
