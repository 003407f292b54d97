-- Confines the logins of `yres reader create --environment`, in every view that readers have. It is applied
-- after all other files, in their transaction, so no view is ever without it.

-- The names of the environments that this login is confined to, or NULL if it is not confined. The login is a
-- member of one role for each, which it cannot leave. Whoever made such a role is its admin, and no reader.
--
-- It is marked IMMUTABLE so that it is called while a query is planned: a session keeps its login. For any other
-- login the condition below then falls away, and costs nothing.
CREATE OR REPLACE FUNCTION internal.confined_to() RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ids text[] := (
        SELECT array_agg(id)
        FROM pg_auth_members, substring(pg_get_userbyid(roleid), '^readers_of_.* in ([0-9]+)$') AS id
        WHERE member = quote_ident(session_user)::regrole AND NOT admin_option AND id IS NOT NULL
    );
BEGIN
    IF ids IS NULL THEN
        RETURN NULL;
    END IF;
    RETURN ARRAY(SELECT name FROM public.config_log_environment WHERE id::text = ANY (ids));
END $$;

-- `barriers.py` then takes the barrier away for all logins that are not confined.
DO $$
DECLARE
    view regclass;
BEGIN
    FOR view IN
        SELECT oid FROM pg_class
        WHERE relkind = 'v' AND relnamespace <> 'internal'::regnamespace
          AND obj_description(oid, 'pg_class') ~ '^Maintained by Yres: (?!hollow)'
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE VIEW %s WITH (security_barrier) AS SELECT * FROM (%s) v '
            'WHERE internal.confined_to() IS NULL OR v.environment = ANY (internal.confined_to())',
            view, rtrim(pg_get_viewdef(view), ';')
        );
    END LOOP;
END $$;
