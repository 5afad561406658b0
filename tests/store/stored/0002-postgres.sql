SELECT pg_catalog.set_config('search_path', '', false);
CREATE FUNCTION public.refuse_old_writer() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN
            RAISE insufficient_privilege USING MESSAGE = 'it has schema 0002, so only a newer zonewarden may write';
        END $$;
CREATE TABLE public.alembic_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.alerts (
    violation_id bigint NOT NULL,
    channel text NOT NULL,
    attempt integer NOT NULL,
    next_attempt_at timestamp with time zone,
    delivered_at timestamp with time zone,
    error text
);
CREATE TABLE public.api_tokens (
    digest text NOT NULL,
    name text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    revoked_at timestamp with time zone
);
CREATE TABLE public.countings (
    repo_id bigint NOT NULL,
    counted_at timestamp with time zone NOT NULL,
    seq bigint NOT NULL,
    failed integer NOT NULL,
    handovers bigint NOT NULL,
    tip_seq bigint,
    tip_evaluated_at timestamp with time zone,
    codeowners text NOT NULL,
    sources json,
    owner_sets json NOT NULL,
    matches json NOT NULL,
    counted_as json NOT NULL
);
CREATE TABLE public.coverage_versions (
    repo_id bigint NOT NULL,
    from_seq bigint NOT NULL,
    from_time timestamp with time zone NOT NULL,
    gaps json NOT NULL,
    gap_count integer NOT NULL,
    checked_nothing boolean
);
CREATE TABLE public.ended_sessions (
    id text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.engines (
    version text NOT NULL,
    first_seen_at timestamp with time zone NOT NULL
);
CREATE TABLE public.evaluations (
    repo_id bigint NOT NULL,
    seq bigint NOT NULL,
    commit text NOT NULL,
    author text NOT NULL,
    subject text NOT NULL,
    committed_at timestamp with time zone NOT NULL,
    cause text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    state text NOT NULL,
    error text,
    dropped boolean NOT NULL,
    engine text NOT NULL,
    policy_id bigint,
    result json,
    digest text,
    recorded_at timestamp with time zone,
    by_repo text,
    by_commit text,
    pins json,
    other_cause text,
    handover bigint
);
CREATE TABLE public.export_parts (
    digest text NOT NULL,
    text text NOT NULL,
    stored_at timestamp with time zone NOT NULL
);
CREATE TABLE public.exports (
    repo_id bigint NOT NULL,
    commit text,
    batch text,
    export json,
    pins json,
    task json,
    result json,
    changed_at timestamp with time zone
);
CREATE TABLE public.fold_memories (
    repo_id bigint NOT NULL,
    memory json NOT NULL
);
CREATE TABLE public.jobs (
    id bigint NOT NULL,
    repo_id bigint NOT NULL,
    kind text NOT NULL,
    first_seq bigint NOT NULL,
    last_seq bigint NOT NULL,
    engine text NOT NULL,
    priority integer NOT NULL,
    available_at timestamp with time zone NOT NULL,
    owner text,
    attempt integer NOT NULL,
    strikes integer NOT NULL,
    error text
);
CREATE SEQUENCE public.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.jobs_id_seq OWNED BY public.jobs.id;
CREATE TABLE public.period_reports (
    since date NOT NULL,
    until date NOT NULL,
    scope text NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.placements (
    repo_id bigint NOT NULL,
    key text NOT NULL,
    digest text NOT NULL,
    cluster text,
    namespace text,
    only_domain text,
    record json NOT NULL
);
CREATE TABLE public.policies (
    id bigint NOT NULL,
    name text NOT NULL,
    files json NOT NULL,
    adopted_at timestamp with time zone NOT NULL
);
CREATE SEQUENCE public.policies_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.policies_id_seq OWNED BY public.policies.id;
CREATE TABLE public.processes (
    name text NOT NULL,
    role text NOT NULL,
    engine text,
    alive_until timestamp with time zone NOT NULL
);
CREATE TABLE public.repo_lists (
    address text NOT NULL,
    settings json,
    sources json NOT NULL,
    next_at timestamp with time zone,
    error text
);
CREATE TABLE public.report_deliveries (
    day date NOT NULL,
    channel text NOT NULL,
    attempt integer NOT NULL,
    next_attempt_at timestamp with time zone,
    delivered_at timestamp with time zone,
    error text
);
CREATE TABLE public.reports (
    day date NOT NULL,
    claimed_until timestamp with time zone NOT NULL,
    made_at timestamp with time zone,
    covers_until timestamp with time zone,
    marks json,
    totals json,
    content json
);
CREATE TABLE public.repos (
    id bigint NOT NULL,
    name text NOT NULL,
    source text NOT NULL,
    branch text,
    team text,
    poll_seconds integer,
    max_commits integer,
    since timestamp with time zone,
    added_at timestamp with time zone NOT NULL,
    removed_at timestamp with time zone,
    head_branch text,
    head_commit text,
    polled_at timestamp with time zone,
    next_poll_at timestamp with time zone NOT NULL,
    poll_error text,
    work_error text,
    engine text,
    policy_id bigint,
    planned_seq bigint NOT NULL,
    folded_seq bigint NOT NULL,
    backfilling boolean NOT NULL,
    urls json,
    held_with json,
    held_seq bigint,
    handovers bigint DEFAULT '0'::bigint NOT NULL,
    backfill_seq bigint DEFAULT '0'::bigint NOT NULL
);
CREATE SEQUENCE public.repos_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.repos_id_seq OWNED BY public.repos.id;
CREATE TABLE public.schema_version (
    version_num character varying(32) NOT NULL
);
CREATE TABLE public.tip_findings (
    repo_id bigint NOT NULL,
    "position" integer NOT NULL,
    rule text NOT NULL,
    severity text NOT NULL,
    cluster text,
    namespace text,
    resource text,
    finding json NOT NULL
);
CREATE TABLE public.tips (
    repo_id bigint NOT NULL,
    seq bigint NOT NULL,
    commit text NOT NULL,
    evaluated_at timestamp with time zone NOT NULL,
    policy_digest text NOT NULL,
    files integer NOT NULL,
    objects integer NOT NULL,
    workloads integer NOT NULL,
    gaps integer NOT NULL,
    skipped integer NOT NULL,
    coverage json NOT NULL,
    waivers json NOT NULL,
    inventory json,
    clusters json,
    unbound json,
    codeowners json,
    retry_at timestamp with time zone
);
CREATE TABLE public.totals (
    repo_id bigint NOT NULL,
    owner text NOT NULL,
    is_present boolean NOT NULL,
    "time" timestamp with time zone NOT NULL,
    error integer NOT NULL,
    warning integer NOT NULL,
    info integer NOT NULL,
    waived integer NOT NULL,
    opened integer NOT NULL,
    closed integer NOT NULL,
    seconds_to_close json,
    by_rule json NOT NULL,
    by_cluster json NOT NULL
);
CREATE TABLE public.violation_versions (
    violation_id bigint NOT NULL,
    from_seq bigint NOT NULL,
    to_seq bigint,
    from_time timestamp with time zone NOT NULL,
    to_time timestamp with time zone,
    repo_id bigint NOT NULL,
    unverified boolean NOT NULL,
    rule text NOT NULL,
    severity text NOT NULL,
    cluster text,
    namespace text,
    resource text,
    finding json NOT NULL
);
CREATE TABLE public.violations (
    id bigint NOT NULL,
    repo_id bigint NOT NULL,
    state text NOT NULL,
    lifetime integer NOT NULL,
    unverified boolean NOT NULL,
    rule text NOT NULL,
    severity text NOT NULL,
    cluster text,
    namespace text,
    resource text,
    finding json NOT NULL,
    opened_seq bigint NOT NULL,
    opened_commit text NOT NULL,
    opened_time timestamp with time zone NOT NULL,
    opened_author text,
    opened_reason text NOT NULL,
    opened_recorded_at timestamp with time zone NOT NULL,
    closed_seq bigint,
    closed_commit text,
    closed_time timestamp with time zone,
    closed_author text,
    closed_reason text,
    closed_recorded_at timestamp with time zone,
    owner_set text,
    waived_until date,
    opened_repo text,
    closed_repo text,
    origin_id bigint,
    first_id bigint,
    is_handed_over boolean DEFAULT false NOT NULL
);
CREATE SEQUENCE public.violations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.violations_id_seq OWNED BY public.violations.id;
CREATE TABLE public.waiver_sets (
    repo_id bigint NOT NULL,
    from_seq bigint NOT NULL,
    from_time timestamp with time zone NOT NULL,
    waivers json NOT NULL
);
ALTER TABLE ONLY public.jobs ALTER COLUMN id SET DEFAULT nextval('public.jobs_id_seq'::regclass);
ALTER TABLE ONLY public.policies ALTER COLUMN id SET DEFAULT nextval('public.policies_id_seq'::regclass);
ALTER TABLE ONLY public.repos ALTER COLUMN id SET DEFAULT nextval('public.repos_id_seq'::regclass);
ALTER TABLE ONLY public.violations ALTER COLUMN id SET DEFAULT nextval('public.violations_id_seq'::regclass);
INSERT INTO public.alembic_version VALUES ('0001');
INSERT INTO public.countings VALUES (1, '2026-12-31 04:21:03.243545+00', 4, 0, 0, 4, '2026-12-31 04:21:02.860722+00', '4f53cda18c2baa0c', NULL, '{}', '[1]', '{"2": "b6ef0fb119b468f9", "3": "c9af39fb22c1b07b", "4": "b6ef0fb119b468f9", "5": "9a00d1c87fa7bd5a"}');
INSERT INTO public.coverage_versions VALUES (1, 1, '2026-03-01 12:00:00+00', '[]', 0, false);
INSERT INTO public.coverage_versions VALUES (1, 4, '2026-03-04 12:00:00+00', '[{"path": "cart.yaml", "line": 4, "reason": "the document does not parse: two keys stand on one line"}]', 1, false);
INSERT INTO public.engines VALUES ('f6a40799b8933a22', '2026-12-31 04:21:02.694975+00');
INSERT INTO public.evaluations VALUES (1, 1, '71de45b0544dc26f01c48a1e97db93b34cd8ba4b', 'dev <dev@example.com>', 'Change', '2026-03-01 12:00:00+00', 'commit', '2026-03-01 12:00:00+00', 'done', NULL, false, 'f6a40799b8933a22', NULL, NULL, NULL, '2026-12-31 04:21:02.979789+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.evaluations VALUES (1, 2, '544d897b4a2889030483ca59e768b9fcf27ca485', 'dev <dev@example.com>', 'Change', '2026-03-02 12:00:00+00', 'commit', '2026-03-02 12:00:00+00', 'done', NULL, false, 'f6a40799b8933a22', NULL, NULL, NULL, '2026-12-31 04:21:02.979789+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.evaluations VALUES (1, 3, 'fc5faff94183a8be4e156326417ef9bc8f7d5bcd', 'dev <dev@example.com>', 'Change', '2026-03-03 12:00:00+00', 'commit', '2026-03-03 12:00:00+00', 'done', NULL, false, 'f6a40799b8933a22', NULL, NULL, NULL, '2026-12-31 04:21:02.979789+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.evaluations VALUES (1, 4, '058d52f161e6b1863fbe5387be97bd7ca11f0039', 'dev <dev@example.com>', 'Change', '2026-03-04 12:00:00+00', 'commit', '2026-03-04 12:00:00+00', 'done', NULL, false, 'f6a40799b8933a22', NULL, NULL, '4459c8888db6701f843acb57d169a01dc93e46332cd45abb4188e77517b996c7', '2026-12-31 04:21:02.979789+00', NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.fold_memories VALUES (1, '{"absent": ["|cart.yaml|apps|Deployment||cart"], "followed": {}, "reason": null, "protected": null, "missing": [], "doubts": {"unread": [], "partly_read": ["cart.yaml"], "checks": [], "inputs": {"|pool.yaml|infrastructure.cluster.x-k8s.io|GCPManagedMachinePool||pool": ["eca19de8"], "|web.yaml|apps|Deployment||web": ["768d532a", "eca19de8"]}}, "watch": {"fields": [{"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.diskSizeGb", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.diskType", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.instanceType", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.localSsdCount", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.machineType", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.management", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.maxPodsPerNode", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodeNetwork.createPodRange", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodeNetwork.podRangeCidrBlock", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodeNetwork.podRangeName", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodePoolName", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodeSecurity", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.preemptible", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.reservationAffinity", "value": "{\"consumeReservationType\": \"ANY_RESERVATION\"}", "location": {"path": "pool.yaml", "line": 5, "column": 3, "length": 0, "message": "", "source": "  reservationAffinity: {consumeReservationType: ANY_RESERVATION}", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.spot", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}], "accepted": {"|pool.yaml|infrastructure.cluster.x-k8s.io|GCPManagedMachinePool||pool|immutable-field-changed|spec.reservationAffinity": {"field": {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.reservationAffinity", "value": "{\"consumeReservationType\": \"ANY_RESERVATION\"}", "location": {"path": "pool.yaml", "line": 5, "column": 3, "length": 0, "message": "", "source": "  reservationAffinity: {consumeReservationType: ANY_RESERVATION}", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, "fingerprint": "fe23e7c596e75a90d0eaea6e2e1536e6", "original": {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.reservationAffinity", "value": "{\"consumeReservationType\": \"NO_RESERVATION\"}", "location": {"path": "pool.yaml", "line": 5, "column": 3, "length": 0, "message": "", "source": "  reservationAffinity: {consumeReservationType: NO_RESERVATION}", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}}}, "unjudged": []}}');
INSERT INTO public.placements VALUES (1, '232857a5c478765f9dbbd29f6a4ae66b', '8daa55bb0c5b736f663072c335307e48', NULL, NULL, 'us-central1-a', '{"resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "path": "web.yaml", "line": 1, "cluster": null, "unit": "web.yaml", "template": "", "zones": ["us-central1-a", "us-central1-ai1a"], "compute_class": null, "machine_families": null, "replicas": 3, "long_running": true, "services": [], "unresolved": [], "zones_assumed": false, "target": null, "declared_at": null, "pools": [], "requires": [], "reservations": [], "failure_domains": 1}');
INSERT INTO public.repos VALUES (1, 'deploy', '/srv/deploy', NULL, NULL, NULL, NULL, NULL, '2026-12-31 04:21:02.678077+00', NULL, 'main', '058d52f161e6b1863fbe5387be97bd7ca11f0039', '2026-12-31 04:21:02.785577+00', '2026-12-31 04:22:02.785584+00', NULL, NULL, 'f6a40799b8933a22', NULL, 4, 4, false, '[]', NULL, NULL, 0, 4);
INSERT INTO public.schema_version VALUES ('0002');
INSERT INTO public.tips VALUES (1, 4, '058d52f161e6b1863fbe5387be97bd7ca11f0039', '2026-12-31 04:21:02.860722+00', 'bb04e7d62815d59b3f5d4b55c6e200999dfc8257ad63bbef4fae4500afcbd568', 4, 2, 1, 1, 1, '{"files": 4, "objects": 2, "workloads": 1, "gaps": [{"path": "cart.yaml", "line": 4, "reason": "the document does not parse: two keys stand on one line"}], "skipped": [{"path": ".zonewarden.yaml", "reason": "not a Kubernetes manifest"}], "terraform_roots": 0, "checked": 2}', '[{"rule": "ha-correlated-zones", "reason": "known", "owner": "sre", "expires": "2999-01-01", "resource": "Deployment/web", "path": null, "cluster": null, "origin": ".zonewarden.yaml:1"}]', '{"reservations": [], "consumers": [], "names": ["pool/pool"]}', '[]', '[{"unit": "web.yaml", "path": "web.yaml", "workloads": 1, "candidates": [], "configuration": "clusters: [{name: NAME, paths: [\"web.yaml\"]}]"}]', NULL, NULL);
INSERT INTO public.totals VALUES (1, '', true, '0001-01-02 00:00:00+00', 3, 0, 0, 1, 0, 0, NULL, '[["ha-correlated-zones", "error", false, 1], ["immutable-field-changed", "error", false, 1], ["ha-correlated-zones", "error", true, 1], ["manifest-unreadable", "error", false, 1]]', '[[null, "error", false, 3], [null, "error", true, 1]]');
INSERT INTO public.totals VALUES (1, '', true, '2999-01-02 00:00:00+00', 1, 0, 0, -1, 0, 0, NULL, '[["ha-correlated-zones", "error", false, 2], ["immutable-field-changed", "error", false, 1], ["manifest-unreadable", "error", false, 1]]', '[[null, "error", false, 4]]');
INSERT INTO public.totals VALUES (1, '', false, '2026-03-01 12:00:00+00', 1, 0, 0, 0, 1, 0, NULL, '[["ha-correlated-zones", "error", false, 1]]', '[[null, "error", false, 1]]');
INSERT INTO public.totals VALUES (1, '', false, '2026-03-02 12:00:00+00', 0, 0, 0, 0, 1, 1, '[86400]', '[["ha-correlated-zones", "error", false, 1]]', '[[null, "error", false, 1]]');
INSERT INTO public.totals VALUES (1, '', false, '2026-03-03 12:00:00+00', 1, 0, 0, 1, 2, 0, NULL, '[["ha-correlated-zones", "error", false, 1], ["immutable-field-changed", "error", false, 1], ["ha-correlated-zones", "error", true, 1]]', '[[null, "error", false, 2], [null, "error", true, 1]]');
INSERT INTO public.totals VALUES (1, '', false, '2026-03-04 12:00:00+00', 1, 0, 0, 0, 1, 0, NULL, '[["ha-correlated-zones", "error", false, 1], ["immutable-field-changed", "error", false, 1], ["ha-correlated-zones", "error", true, 1], ["manifest-unreadable", "error", false, 1]]', '[[null, "error", false, 3], [null, "error", true, 1]]');
INSERT INTO public.totals VALUES (1, '', false, '2999-01-02 00:00:00+00', 1, 0, 0, -1, 0, 0, NULL, '[["ha-correlated-zones", "error", false, 2], ["immutable-field-changed", "error", false, 1], ["manifest-unreadable", "error", false, 1]]', '[[null, "error", false, 4]]');
INSERT INTO public.violation_versions VALUES (1, 1, 2, '2026-03-01 12:00:00+00', '2026-03-02 12:00:00+00', 1, false, 'ha-correlated-zones', 'error', NULL, NULL, 'deployment/web', '{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/web allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "web.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "cluster": null, "unit": "web.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "3d001360281adb3f8785abb74a4a2d28", "waived": false, "related": [{"path": "web.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "web.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "5c9ab262", "768d532a", "8799bf14", "93a5004b", "d8d2aa27", "eca19de8", "f7de35e1"]}');
INSERT INTO public.violation_versions VALUES (3, 3, NULL, '2026-03-03 12:00:00+00', NULL, 1, false, 'immutable-field-changed', 'error', NULL, NULL, 'gcpmanagedmachinepool/pool', '{"rule": "immutable-field-changed", "severity": "error", "message": "GCPManagedMachinePool/pool changes the immutable spec.reservationAffinity from {consumeReservationType: NO_RESERVATION} to {consumeReservationType: ANY_RESERVATION}, so the update is refused", "fix": "restore {consumeReservationType: NO_RESERVATION}, and make the change in a new GCPManagedMachinePool with another name", "path": "pool.yaml", "line": 5, "column": 3, "length": 0, "source": "  reservationAffinity: {consumeReservationType: ANY_RESERVATION}", "source_column": 1, "label": "was {consumeReservationType: NO_RESERVATION}", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "roots": [], "subject": "spec.reservationAffinity", "fingerprint": "fe23e7c596e75a90d0eaea6e2e1536e6", "waived": false, "related": []}');
INSERT INTO public.violation_versions VALUES (4, 3, NULL, '2026-03-03 12:00:00+00', NULL, 1, false, 'ha-correlated-zones', 'error', NULL, NULL, 'deployment/web', '{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/web allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "web.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "cluster": null, "unit": "web.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "3d001360281adb3f8785abb74a4a2d28", "waived": false, "related": [{"path": "web.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "web.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "5c9ab262", "768d532a", "8799bf14", "93a5004b", "d8d2aa27", "eca19de8", "f7de35e1"]}');
INSERT INTO public.violation_versions VALUES (2, 2, 4, '2026-03-02 12:00:00+00', '2026-03-04 12:00:00+00', 1, false, 'ha-correlated-zones', 'error', NULL, NULL, 'deployment/cart', '{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/cart allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "cart.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "cart", "path": "cart.yaml"}, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "f5705873bbc497b08ebed8c7d9914349", "waived": false, "related": [{"path": "cart.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "cart.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "768d532a", "8799bf14", "8aed778f", "93a5004b", "d8d2aa27", "eca19de8", "fef7e192"]}');
INSERT INTO public.violation_versions VALUES (2, 4, NULL, '2026-03-04 12:00:00+00', NULL, 1, true, 'ha-correlated-zones', 'error', NULL, NULL, 'deployment/cart', '{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/cart allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "cart.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "cart", "path": "cart.yaml"}, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "f5705873bbc497b08ebed8c7d9914349", "waived": false, "related": [{"path": "cart.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "cart.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "768d532a", "8799bf14", "8aed778f", "93a5004b", "d8d2aa27", "eca19de8", "fef7e192"]}');
INSERT INTO public.violation_versions VALUES (5, 4, NULL, '2026-03-04 12:00:00+00', NULL, 1, false, 'manifest-unreadable', 'error', NULL, NULL, NULL, '{"rule": "manifest-unreadable", "severity": "error", "message": "Deployment/cart cannot be applied: two keys stand on one line", "fix": "move the second key to a line of its own, indented two spaces further than the first: `spec:` and under it `a: b`", "path": "cart.yaml", "line": 4, "column": 1, "length": 0, "source": "spec: a: b", "source_column": 1, "label": "", "resource": null, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "Deployment/cart", "fingerprint": "4cced5913bec157589062de78024718e", "waived": false, "related": []}');
INSERT INTO public.violations VALUES (1, 1, 'closed', 3, false, 'ha-correlated-zones', 'error', NULL, NULL, 'deployment/web', '{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/web allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "web.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "cluster": null, "unit": "web.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "3d001360281adb3f8785abb74a4a2d28", "waived": false, "related": [{"path": "web.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "web.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "5c9ab262", "768d532a", "8799bf14", "93a5004b", "d8d2aa27", "eca19de8", "f7de35e1"]}', 1, '71de45b0544dc26f01c48a1e97db93b34cd8ba4b', '2026-03-01 12:00:00+00', 'dev <dev@example.com>', 'baseline', '2026-12-31 04:21:02.945683+00', 2, '544d897b4a2889030483ca59e768b9fcf27ca485', '2026-03-02 12:00:00+00', 'dev <dev@example.com>', 'fixed', '2026-12-31 04:21:02.957393+00', NULL, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO public.violations VALUES (3, 1, 'open', 0, false, 'immutable-field-changed', 'error', NULL, NULL, 'gcpmanagedmachinepool/pool', '{"rule": "immutable-field-changed", "severity": "error", "message": "GCPManagedMachinePool/pool changes the immutable spec.reservationAffinity from {consumeReservationType: NO_RESERVATION} to {consumeReservationType: ANY_RESERVATION}, so the update is refused", "fix": "restore {consumeReservationType: NO_RESERVATION}, and make the change in a new GCPManagedMachinePool with another name", "path": "pool.yaml", "line": 5, "column": 3, "length": 0, "source": "  reservationAffinity: {consumeReservationType: ANY_RESERVATION}", "source_column": 1, "label": "was {consumeReservationType: NO_RESERVATION}", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "roots": [], "subject": "spec.reservationAffinity", "fingerprint": "fe23e7c596e75a90d0eaea6e2e1536e6", "waived": false, "related": []}', 3, 'fc5faff94183a8be4e156326417ef9bc8f7d5bcd', '2026-03-03 12:00:00+00', 'dev <dev@example.com>', 'introduced', '2026-12-31 04:21:02.963569+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO public.violations VALUES (4, 1, 'open', 0, false, 'ha-correlated-zones', 'error', NULL, NULL, 'deployment/web', '{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/web allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "web.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "cluster": null, "unit": "web.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "3d001360281adb3f8785abb74a4a2d28", "waived": false, "related": [{"path": "web.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "web.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "5c9ab262", "768d532a", "8799bf14", "93a5004b", "d8d2aa27", "eca19de8", "f7de35e1"]}', 3, 'fc5faff94183a8be4e156326417ef9bc8f7d5bcd', '2026-03-03 12:00:00+00', 'dev <dev@example.com>', 'introduced', '2026-12-31 04:21:02.963584+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2999-01-01', NULL, NULL, NULL, NULL, false);
INSERT INTO public.violations VALUES (2, 1, 'open', 0, true, 'ha-correlated-zones', 'error', NULL, NULL, 'deployment/cart', '{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/cart allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "cart.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "cart", "path": "cart.yaml"}, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "f5705873bbc497b08ebed8c7d9914349", "waived": false, "related": [{"path": "cart.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "cart.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "768d532a", "8799bf14", "8aed778f", "93a5004b", "d8d2aa27", "eca19de8", "fef7e192"]}', 2, '544d897b4a2889030483ca59e768b9fcf27ca485', '2026-03-02 12:00:00+00', 'dev <dev@example.com>', 'introduced', '2026-12-31 04:21:02.9534+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO public.violations VALUES (5, 1, 'open', 0, false, 'manifest-unreadable', 'error', NULL, NULL, NULL, '{"rule": "manifest-unreadable", "severity": "error", "message": "Deployment/cart cannot be applied: two keys stand on one line", "fix": "move the second key to a line of its own, indented two spaces further than the first: `spec:` and under it `a: b`", "path": "cart.yaml", "line": 4, "column": 1, "length": 0, "source": "spec: a: b", "source_column": 1, "label": "", "resource": null, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "Deployment/cart", "fingerprint": "4cced5913bec157589062de78024718e", "waived": false, "related": []}', 4, '058d52f161e6b1863fbe5387be97bd7ca11f0039', '2026-03-04 12:00:00+00', 'dev <dev@example.com>', 'introduced', '2026-12-31 04:21:02.971423+00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO public.waiver_sets VALUES (1, 3, '2026-03-03 12:00:00+00', '[{"rule": "ha-correlated-zones", "reason": "known", "owner": "sre", "expires": "2999-01-01", "resource": "Deployment/web", "path": null, "cluster": null, "origin": ".zonewarden.yaml:1"}]');
SELECT pg_catalog.setval('public.jobs_id_seq', 2, true);
SELECT pg_catalog.setval('public.policies_id_seq', 1, false);
SELECT pg_catalog.setval('public.repos_id_seq', 1, true);
SELECT pg_catalog.setval('public.violations_id_seq', 5, true);
ALTER TABLE ONLY public.alembic_version
    ADD CONSTRAINT alembic_version_pkey PRIMARY KEY (version_num);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT pk_alerts PRIMARY KEY (violation_id, channel);
ALTER TABLE ONLY public.api_tokens
    ADD CONSTRAINT pk_api_tokens PRIMARY KEY (digest);
ALTER TABLE ONLY public.countings
    ADD CONSTRAINT pk_countings PRIMARY KEY (repo_id);
ALTER TABLE ONLY public.coverage_versions
    ADD CONSTRAINT pk_coverage_versions PRIMARY KEY (repo_id, from_seq);
ALTER TABLE ONLY public.ended_sessions
    ADD CONSTRAINT pk_ended_sessions PRIMARY KEY (id);
ALTER TABLE ONLY public.engines
    ADD CONSTRAINT pk_engines PRIMARY KEY (version);
ALTER TABLE ONLY public.evaluations
    ADD CONSTRAINT pk_evaluations PRIMARY KEY (repo_id, seq);
ALTER TABLE ONLY public.export_parts
    ADD CONSTRAINT pk_export_parts PRIMARY KEY (digest);
ALTER TABLE ONLY public.exports
    ADD CONSTRAINT pk_exports PRIMARY KEY (repo_id);
ALTER TABLE ONLY public.fold_memories
    ADD CONSTRAINT pk_fold_memories PRIMARY KEY (repo_id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);
ALTER TABLE ONLY public.period_reports
    ADD CONSTRAINT pk_period_reports PRIMARY KEY (since, until, scope);
ALTER TABLE ONLY public.placements
    ADD CONSTRAINT pk_placements PRIMARY KEY (repo_id, key);
ALTER TABLE ONLY public.policies
    ADD CONSTRAINT pk_policies PRIMARY KEY (id);
ALTER TABLE ONLY public.processes
    ADD CONSTRAINT pk_processes PRIMARY KEY (name, role);
ALTER TABLE ONLY public.repo_lists
    ADD CONSTRAINT pk_repo_lists PRIMARY KEY (address);
ALTER TABLE ONLY public.report_deliveries
    ADD CONSTRAINT pk_report_deliveries PRIMARY KEY (day, channel);
ALTER TABLE ONLY public.reports
    ADD CONSTRAINT pk_reports PRIMARY KEY (day);
ALTER TABLE ONLY public.repos
    ADD CONSTRAINT pk_repos PRIMARY KEY (id);
ALTER TABLE ONLY public.tip_findings
    ADD CONSTRAINT pk_tip_findings PRIMARY KEY (repo_id, "position");
ALTER TABLE ONLY public.tips
    ADD CONSTRAINT pk_tips PRIMARY KEY (repo_id);
ALTER TABLE ONLY public.totals
    ADD CONSTRAINT pk_totals PRIMARY KEY (repo_id, owner, is_present, "time");
ALTER TABLE ONLY public.violation_versions
    ADD CONSTRAINT pk_violation_versions PRIMARY KEY (violation_id, from_seq);
ALTER TABLE ONLY public.violations
    ADD CONSTRAINT pk_violations PRIMARY KEY (id);
ALTER TABLE ONLY public.waiver_sets
    ADD CONSTRAINT pk_waiver_sets PRIMARY KEY (repo_id, from_seq);
ALTER TABLE ONLY public.schema_version
    ADD CONSTRAINT schema_version_pkc PRIMARY KEY (version_num);
ALTER TABLE ONLY public.repos
    ADD CONSTRAINT uq_repos_name UNIQUE (name);
CREATE INDEX ix_evaluations_commit ON public.evaluations USING btree (commit);
CREATE INDEX ix_evaluations_handover ON public.evaluations USING btree (handover) WHERE (handover IS NOT NULL);
CREATE INDEX ix_evaluations_repo_id_time ON public.evaluations USING btree (repo_id, "time");
CREATE INDEX ix_evaluations_state_repo_id_seq ON public.evaluations USING btree (state, repo_id, seq);
CREATE INDEX ix_jobs_priority_id ON public.jobs USING btree (priority, id);
CREATE INDEX ix_jobs_repo_id ON public.jobs USING btree (repo_id);
CREATE INDEX ix_placements_only_domain_repo_id ON public.placements USING btree (only_domain, repo_id);
CREATE INDEX ix_repos_next_poll_at ON public.repos USING btree (next_poll_at);
CREATE INDEX ix_repos_team ON public.repos USING btree (team);
CREATE INDEX ix_totals_owner_is_present_time ON public.totals USING btree (owner, is_present, "time");
CREATE INDEX ix_violation_versions_from_time_severity_repo_id ON public.violation_versions USING btree (from_time, severity, repo_id);
CREATE INDEX ix_violation_versions_repo_id_to_seq ON public.violation_versions USING btree (repo_id, to_seq);
CREATE INDEX ix_violation_versions_to_time_severity_repo_id ON public.violation_versions USING btree (to_time, severity, repo_id);
CREATE INDEX ix_violations_closed_recorded_at ON public.violations USING btree (closed_recorded_at);
CREATE INDEX ix_violations_closing ON public.violations USING btree (closed_time, id, repo_id, closed_reason, opened_time);
CREATE INDEX ix_violations_cluster_closed_time_id ON public.violations USING btree (cluster, closed_time, id);
CREATE INDEX ix_violations_cluster_lifetime_opened_time_id ON public.violations USING btree (cluster, lifetime, opened_time, id);
CREATE INDEX ix_violations_first_id ON public.violations USING btree (first_id) WHERE (first_id IS NOT NULL);
CREATE INDEX ix_violations_namespace_closed_time_id ON public.violations USING btree (namespace, closed_time, id);
CREATE INDEX ix_violations_namespace_lifetime_opened_time_id ON public.violations USING btree (namespace, lifetime, opened_time, id);
CREATE INDEX ix_violations_opened_recorded_at ON public.violations USING btree (opened_recorded_at);
CREATE INDEX ix_violations_opening ON public.violations USING btree (lifetime, opened_time, id, repo_id, rule, cluster, severity, closed_time);
CREATE INDEX ix_violations_origin_id ON public.violations USING btree (origin_id) WHERE (origin_id IS NOT NULL);
CREATE INDEX ix_violations_owned ON public.violations USING btree (owner_set, lifetime, opened_time, id) WHERE (owner_set IS NOT NULL);
CREATE INDEX ix_violations_repo_id_closed_seq ON public.violations USING btree (repo_id, closed_seq);
CREATE INDEX ix_violations_repo_id_closed_time_id ON public.violations USING btree (repo_id, closed_time, id);
CREATE INDEX ix_violations_repo_id_opened_seq ON public.violations USING btree (repo_id, opened_seq);
CREATE INDEX ix_violations_repo_opening ON public.violations USING btree (repo_id, lifetime, opened_time, id, rule, cluster, severity, closed_time);
CREATE INDEX ix_violations_resource_lifetime_opened_time_id ON public.violations USING btree (resource, lifetime, opened_time, id);
CREATE INDEX ix_violations_rule_closed_time_id ON public.violations USING btree (rule, closed_time, id);
CREATE INDEX ix_violations_rule_lifetime_opened_time_id ON public.violations USING btree (rule, lifetime, opened_time, id);
CREATE INDEX ix_violations_severity_closed_time_id ON public.violations USING btree (severity, closed_time, id);
CREATE INDEX ix_violations_severity_lifetime_opened_time_id ON public.violations USING btree (severity, lifetime, opened_time, id);
CREATE INDEX ix_violations_waived ON public.violations USING btree (lifetime, opened_time, id) WHERE (waived_until IS NOT NULL);
CREATE TRIGGER fence BEFORE INSERT OR DELETE OR UPDATE ON public.jobs FOR EACH STATEMENT WHEN ((COALESCE(current_setting('zonewarden.schema'::text, true), ''::text) < '0002'::text)) EXECUTE FUNCTION public.refuse_old_writer();
CREATE TRIGGER fence BEFORE INSERT OR DELETE OR UPDATE ON public.policies FOR EACH STATEMENT WHEN ((COALESCE(current_setting('zonewarden.schema'::text, true), ''::text) < '0002'::text)) EXECUTE FUNCTION public.refuse_old_writer();
CREATE TRIGGER fence BEFORE INSERT OR DELETE OR UPDATE ON public.processes FOR EACH STATEMENT WHEN ((COALESCE(current_setting('zonewarden.schema'::text, true), ''::text) < '0002'::text)) EXECUTE FUNCTION public.refuse_old_writer();
CREATE TRIGGER fence BEFORE INSERT OR DELETE OR UPDATE ON public.report_deliveries FOR EACH STATEMENT WHEN ((COALESCE(current_setting('zonewarden.schema'::text, true), ''::text) < '0002'::text)) EXECUTE FUNCTION public.refuse_old_writer();
CREATE TRIGGER fence BEFORE INSERT OR DELETE OR UPDATE ON public.reports FOR EACH STATEMENT WHEN ((COALESCE(current_setting('zonewarden.schema'::text, true), ''::text) < '0002'::text)) EXECUTE FUNCTION public.refuse_old_writer();
CREATE TRIGGER fence BEFORE INSERT OR DELETE OR UPDATE ON public.repos FOR EACH STATEMENT WHEN ((COALESCE(current_setting('zonewarden.schema'::text, true), ''::text) < '0002'::text)) EXECUTE FUNCTION public.refuse_old_writer();
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT fk_alerts_violation_id FOREIGN KEY (violation_id) REFERENCES public.violations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.countings
    ADD CONSTRAINT fk_countings_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.coverage_versions
    ADD CONSTRAINT fk_coverage_versions_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.evaluations
    ADD CONSTRAINT fk_evaluations_policy_id FOREIGN KEY (policy_id) REFERENCES public.policies(id);
ALTER TABLE ONLY public.evaluations
    ADD CONSTRAINT fk_evaluations_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.exports
    ADD CONSTRAINT fk_exports_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.fold_memories
    ADD CONSTRAINT fk_fold_memories_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.placements
    ADD CONSTRAINT fk_placements_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.report_deliveries
    ADD CONSTRAINT fk_report_deliveries_day FOREIGN KEY (day) REFERENCES public.reports(day) ON DELETE CASCADE;
ALTER TABLE ONLY public.repos
    ADD CONSTRAINT fk_repos_policy_id FOREIGN KEY (policy_id) REFERENCES public.policies(id);
ALTER TABLE ONLY public.tip_findings
    ADD CONSTRAINT fk_tip_findings_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tips
    ADD CONSTRAINT fk_tips_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.totals
    ADD CONSTRAINT fk_totals_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.violation_versions
    ADD CONSTRAINT fk_violation_versions_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.violation_versions
    ADD CONSTRAINT fk_violation_versions_violation_id FOREIGN KEY (violation_id) REFERENCES public.violations(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.violations
    ADD CONSTRAINT fk_violations_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.waiver_sets
    ADD CONSTRAINT fk_waiver_sets_repo_id FOREIGN KEY (repo_id) REFERENCES public.repos(id) ON DELETE CASCADE;
