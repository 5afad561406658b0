BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE alerts (
	violation_id INTEGER NOT NULL, 
	channel TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	next_attempt_at DATETIME, 
	delivered_at DATETIME, 
	error TEXT, 
	CONSTRAINT pk_alerts PRIMARY KEY (violation_id, channel), 
	CONSTRAINT fk_alerts_violation_id FOREIGN KEY(violation_id) REFERENCES violations (id) ON DELETE CASCADE
);
CREATE TABLE api_tokens (
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	revoked_at DATETIME, 
	CONSTRAINT pk_api_tokens PRIMARY KEY (digest)
);
CREATE TABLE countings (
	repo_id INTEGER NOT NULL, 
	counted_at DATETIME NOT NULL, 
	seq BIGINT NOT NULL, 
	failed INTEGER NOT NULL, 
	handovers BIGINT NOT NULL, 
	tip_seq BIGINT, 
	tip_evaluated_at DATETIME, 
	codeowners TEXT NOT NULL, 
	sources JSON, 
	owner_sets JSON NOT NULL, 
	matches JSON NOT NULL, 
	counted_as JSON NOT NULL, 
	CONSTRAINT pk_countings PRIMARY KEY (repo_id), 
	CONSTRAINT fk_countings_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "countings" VALUES(1,'2026-12-31 04:21:02.233237',4,0,0,4,'2026-12-31 04:21:01.917406','4f53cda18c2baa0c',NULL,'{}','[1]','{"2": "b6ef0fb119b468f9", "3": "c9af39fb22c1b07b", "4": "b6ef0fb119b468f9", "5": "9a00d1c87fa7bd5a"}');
CREATE TABLE coverage_versions (
	repo_id INTEGER NOT NULL, 
	from_seq BIGINT NOT NULL, 
	from_time DATETIME NOT NULL, 
	gaps JSON NOT NULL, 
	gap_count INTEGER NOT NULL, 
	checked_nothing BOOLEAN, 
	CONSTRAINT pk_coverage_versions PRIMARY KEY (repo_id, from_seq), 
	CONSTRAINT fk_coverage_versions_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "coverage_versions" VALUES(1,1,'2026-03-01 12:00:00.000000','[]',0,0);
INSERT INTO "coverage_versions" VALUES(1,4,'2026-03-04 12:00:00.000000','[{"path": "cart.yaml", "line": 4, "reason": "the document does not parse: two keys stand on one line"}]',1,0);
CREATE TABLE ended_sessions (
	id TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_ended_sessions PRIMARY KEY (id)
);
CREATE TABLE engines (
	version TEXT NOT NULL, 
	first_seen_at DATETIME NOT NULL, 
	CONSTRAINT pk_engines PRIMARY KEY (version)
);
INSERT INTO "engines" VALUES('f6a40799b8933a22','2026-12-31 04:21:01.624330');
CREATE TABLE evaluations (
	repo_id INTEGER NOT NULL, 
	seq BIGINT NOT NULL, 
	"commit" TEXT NOT NULL, 
	author TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	committed_at DATETIME NOT NULL, 
	cause TEXT NOT NULL, 
	time DATETIME NOT NULL, 
	state TEXT NOT NULL, 
	error TEXT, 
	dropped BOOLEAN NOT NULL, 
	engine TEXT NOT NULL, 
	policy_id INTEGER, 
	result JSON, 
	digest TEXT, 
	recorded_at DATETIME, by_repo TEXT, by_commit TEXT, pins JSON, other_cause TEXT, handover BIGINT, 
	CONSTRAINT pk_evaluations PRIMARY KEY (repo_id, seq), 
	CONSTRAINT fk_evaluations_policy_id FOREIGN KEY(policy_id) REFERENCES policies (id), 
	CONSTRAINT fk_evaluations_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "evaluations" VALUES(1,1,'71de45b0544dc26f01c48a1e97db93b34cd8ba4b','dev <dev@example.com>','Change','2026-03-01 12:00:00.000000','commit','2026-03-01 12:00:00.000000','done',NULL,0,'f6a40799b8933a22',NULL,NULL,NULL,'2026-12-31 04:21:02.027693',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "evaluations" VALUES(1,2,'544d897b4a2889030483ca59e768b9fcf27ca485','dev <dev@example.com>','Change','2026-03-02 12:00:00.000000','commit','2026-03-02 12:00:00.000000','done',NULL,0,'f6a40799b8933a22',NULL,NULL,NULL,'2026-12-31 04:21:02.027693',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "evaluations" VALUES(1,3,'fc5faff94183a8be4e156326417ef9bc8f7d5bcd','dev <dev@example.com>','Change','2026-03-03 12:00:00.000000','commit','2026-03-03 12:00:00.000000','done',NULL,0,'f6a40799b8933a22',NULL,NULL,NULL,'2026-12-31 04:21:02.027693',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "evaluations" VALUES(1,4,'058d52f161e6b1863fbe5387be97bd7ca11f0039','dev <dev@example.com>','Change','2026-03-04 12:00:00.000000','commit','2026-03-04 12:00:00.000000','done',NULL,0,'f6a40799b8933a22',NULL,NULL,'4459c8888db6701f843acb57d169a01dc93e46332cd45abb4188e77517b996c7','2026-12-31 04:21:02.027693',NULL,NULL,NULL,NULL,NULL);
CREATE TABLE export_parts (
	digest TEXT NOT NULL, 
	text TEXT NOT NULL, 
	stored_at DATETIME NOT NULL, 
	CONSTRAINT pk_export_parts PRIMARY KEY (digest)
);
CREATE TABLE exports (
	repo_id INTEGER NOT NULL, 
	"commit" TEXT, 
	batch TEXT, 
	export JSON, 
	pins JSON, 
	task JSON, 
	result JSON, 
	changed_at DATETIME, 
	CONSTRAINT pk_exports PRIMARY KEY (repo_id), 
	CONSTRAINT fk_exports_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
CREATE TABLE fold_memories (
	repo_id INTEGER NOT NULL, 
	memory JSON NOT NULL, 
	CONSTRAINT pk_fold_memories PRIMARY KEY (repo_id), 
	CONSTRAINT fk_fold_memories_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "fold_memories" VALUES(1,'{"absent": ["|cart.yaml|apps|Deployment||cart"], "followed": {}, "reason": null, "protected": null, "missing": [], "doubts": {"unread": [], "partly_read": ["cart.yaml"], "checks": [], "inputs": {"|pool.yaml|infrastructure.cluster.x-k8s.io|GCPManagedMachinePool||pool": ["eca19de8"], "|web.yaml|apps|Deployment||web": ["768d532a", "eca19de8"]}}, "watch": {"fields": [{"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.diskSizeGb", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.diskType", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.instanceType", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.localSsdCount", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.machineType", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.management", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.maxPodsPerNode", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodeNetwork.createPodRange", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodeNetwork.podRangeCidrBlock", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodeNetwork.podRangeName", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodePoolName", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.nodeSecurity", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.preemptible", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.reservationAffinity", "value": "{\"consumeReservationType\": \"ANY_RESERVATION\"}", "location": {"path": "pool.yaml", "line": 5, "column": 3, "length": 0, "message": "", "source": "  reservationAffinity: {consumeReservationType: ANY_RESERVATION}", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.spot", "value": "null", "location": {"path": "pool.yaml", "line": 4, "column": 1, "length": 0, "message": "", "source": "spec:", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}], "accepted": {"|pool.yaml|infrastructure.cluster.x-k8s.io|GCPManagedMachinePool||pool|immutable-field-changed|spec.reservationAffinity": {"field": {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.reservationAffinity", "value": "{\"consumeReservationType\": \"ANY_RESERVATION\"}", "location": {"path": "pool.yaml", "line": 5, "column": 3, "length": 0, "message": "", "source": "  reservationAffinity: {consumeReservationType: ANY_RESERVATION}", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}, "fingerprint": "fe23e7c596e75a90d0eaea6e2e1536e6", "original": {"rule": "immutable-field-changed", "severity": "error", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "field": "spec.reservationAffinity", "value": "{\"consumeReservationType\": \"NO_RESERVATION\"}", "location": {"path": "pool.yaml", "line": 5, "column": 3, "length": 0, "message": "", "source": "  reservationAffinity: {consumeReservationType: NO_RESERVATION}", "source_column": 1, "repo": null}, "definition": null, "despite": ["154a397e", "2d5bcf46", "4c096216", "8799bf14", "93a5004b", "eca19de8"], "declared_in": [], "declared_at": null}}}, "unjudged": []}}');
CREATE TABLE jobs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	repo_id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	first_seq BIGINT NOT NULL, 
	last_seq BIGINT NOT NULL, 
	engine TEXT NOT NULL, 
	priority INTEGER NOT NULL, 
	available_at DATETIME NOT NULL, 
	owner TEXT, 
	attempt INTEGER NOT NULL, 
	strikes INTEGER NOT NULL, 
	error TEXT, 
	CONSTRAINT fk_jobs_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
CREATE TABLE period_reports (
	since DATE NOT NULL, 
	until DATE NOT NULL, 
	scope TEXT NOT NULL, 
	content BLOB NOT NULL, 
	CONSTRAINT pk_period_reports PRIMARY KEY (since, until, scope)
);
CREATE TABLE placements (
	repo_id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	cluster TEXT, 
	namespace TEXT, 
	only_domain TEXT, 
	record JSON NOT NULL, 
	CONSTRAINT pk_placements PRIMARY KEY (repo_id, "key"), 
	CONSTRAINT fk_placements_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "placements" VALUES(1,'232857a5c478765f9dbbd29f6a4ae66b','8daa55bb0c5b736f663072c335307e48',NULL,NULL,'us-central1-a','{"resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "path": "web.yaml", "line": 1, "cluster": null, "unit": "web.yaml", "template": "", "zones": ["us-central1-a", "us-central1-ai1a"], "compute_class": null, "machine_families": null, "replicas": 3, "long_running": true, "services": [], "unresolved": [], "zones_assumed": false, "target": null, "declared_at": null, "pools": [], "requires": [], "reservations": [], "failure_domains": 1}');
CREATE TABLE policies (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	files JSON NOT NULL, 
	adopted_at DATETIME NOT NULL
);
CREATE TABLE processes (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	engine TEXT, 
	alive_until DATETIME NOT NULL, 
	CONSTRAINT pk_processes PRIMARY KEY (name, role)
);
CREATE TABLE repo_lists (
	address TEXT NOT NULL, 
	settings JSON, 
	sources JSON NOT NULL, 
	next_at DATETIME, 
	error TEXT, 
	CONSTRAINT pk_repo_lists PRIMARY KEY (address)
);
CREATE TABLE report_deliveries (
	day DATE NOT NULL, 
	channel TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	next_attempt_at DATETIME, 
	delivered_at DATETIME, 
	error TEXT, 
	CONSTRAINT pk_report_deliveries PRIMARY KEY (day, channel), 
	CONSTRAINT fk_report_deliveries_day FOREIGN KEY(day) REFERENCES reports (day) ON DELETE CASCADE
);
CREATE TABLE reports (
	day DATE NOT NULL, 
	claimed_until DATETIME NOT NULL, 
	made_at DATETIME, 
	covers_until DATETIME, 
	marks JSON, 
	totals JSON, 
	content JSON, 
	CONSTRAINT pk_reports PRIMARY KEY (day)
);
CREATE TABLE repos (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	source TEXT NOT NULL, 
	branch TEXT, 
	team TEXT, 
	poll_seconds INTEGER, 
	max_commits INTEGER, 
	since DATETIME, 
	added_at DATETIME NOT NULL, 
	removed_at DATETIME, 
	head_branch TEXT, 
	head_commit TEXT, 
	polled_at DATETIME, 
	next_poll_at DATETIME NOT NULL, 
	poll_error TEXT, 
	work_error TEXT, 
	engine TEXT, 
	policy_id INTEGER, 
	planned_seq BIGINT NOT NULL, 
	folded_seq BIGINT NOT NULL, 
	backfilling BOOLEAN NOT NULL, urls JSON, held_with JSON, held_seq BIGINT, handovers BIGINT DEFAULT '0' NOT NULL, backfill_seq BIGINT DEFAULT '0' NOT NULL, 
	CONSTRAINT fk_repos_policy_id FOREIGN KEY(policy_id) REFERENCES policies (id), 
	CONSTRAINT uq_repos_name UNIQUE (name)
);
INSERT INTO "repos" VALUES(1,'deploy','/srv/deploy',NULL,NULL,NULL,NULL,NULL,'2026-12-31 04:21:01.462297',NULL,'main','058d52f161e6b1863fbe5387be97bd7ca11f0039','2026-12-31 04:21:01.804325','2026-12-31 04:22:01.804333',NULL,NULL,'f6a40799b8933a22',NULL,4,4,0,'[]',NULL,NULL,0,4);
CREATE TABLE schema_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT schema_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "schema_version" VALUES('0002');
CREATE TABLE tip_findings (
	repo_id INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	rule TEXT NOT NULL, 
	severity TEXT NOT NULL, 
	cluster TEXT, 
	namespace TEXT, 
	resource TEXT, 
	finding JSON NOT NULL, 
	CONSTRAINT pk_tip_findings PRIMARY KEY (repo_id, position), 
	CONSTRAINT fk_tip_findings_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
CREATE TABLE tips (
	repo_id INTEGER NOT NULL, 
	seq BIGINT NOT NULL, 
	"commit" TEXT NOT NULL, 
	evaluated_at DATETIME NOT NULL, 
	policy_digest TEXT NOT NULL, 
	files INTEGER NOT NULL, 
	objects INTEGER NOT NULL, 
	workloads INTEGER NOT NULL, 
	gaps INTEGER NOT NULL, 
	skipped INTEGER NOT NULL, 
	coverage JSON NOT NULL, 
	waivers JSON NOT NULL, inventory JSON, clusters JSON, unbound JSON, codeowners JSON, retry_at DATETIME, 
	CONSTRAINT pk_tips PRIMARY KEY (repo_id), 
	CONSTRAINT fk_tips_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "tips" VALUES(1,4,'058d52f161e6b1863fbe5387be97bd7ca11f0039','2026-12-31 04:21:01.917406','bb04e7d62815d59b3f5d4b55c6e200999dfc8257ad63bbef4fae4500afcbd568',4,2,1,1,1,'{"files": 4, "objects": 2, "workloads": 1, "gaps": [{"path": "cart.yaml", "line": 4, "reason": "the document does not parse: two keys stand on one line"}], "skipped": [{"path": ".zonewarden.yaml", "reason": "not a Kubernetes manifest"}], "terraform_roots": 0, "checked": 2}','[{"rule": "ha-correlated-zones", "reason": "known", "owner": "sre", "expires": "2999-01-01", "resource": "Deployment/web", "path": null, "cluster": null, "origin": ".zonewarden.yaml:1"}]','{"reservations": [], "consumers": [], "names": ["pool/pool"]}','[]','[{"unit": "web.yaml", "path": "web.yaml", "workloads": 1, "candidates": [], "configuration": "clusters: [{name: NAME, paths: [\"web.yaml\"]}]"}]',NULL,NULL);
CREATE TABLE totals (
	repo_id INTEGER NOT NULL, 
	owner TEXT NOT NULL, 
	is_present BOOLEAN NOT NULL, 
	time DATETIME NOT NULL, 
	error INTEGER NOT NULL, 
	warning INTEGER NOT NULL, 
	info INTEGER NOT NULL, 
	waived INTEGER NOT NULL, 
	opened INTEGER NOT NULL, 
	closed INTEGER NOT NULL, 
	seconds_to_close JSON, 
	by_rule JSON NOT NULL, 
	by_cluster JSON NOT NULL, 
	CONSTRAINT pk_totals PRIMARY KEY (repo_id, owner, is_present, time), 
	CONSTRAINT fk_totals_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "totals" VALUES(1,'',1,'0001-01-02 00:00:00.000000',3,0,0,1,0,0,NULL,'[["ha-correlated-zones", "error", false, 1], ["immutable-field-changed", "error", false, 1], ["ha-correlated-zones", "error", true, 1], ["manifest-unreadable", "error", false, 1]]','[[null, "error", false, 3], [null, "error", true, 1]]');
INSERT INTO "totals" VALUES(1,'',1,'2999-01-02 00:00:00.000000',1,0,0,-1,0,0,NULL,'[["ha-correlated-zones", "error", false, 2], ["immutable-field-changed", "error", false, 1], ["manifest-unreadable", "error", false, 1]]','[[null, "error", false, 4]]');
INSERT INTO "totals" VALUES(1,'',0,'2026-03-01 12:00:00.000000',1,0,0,0,1,0,NULL,'[["ha-correlated-zones", "error", false, 1]]','[[null, "error", false, 1]]');
INSERT INTO "totals" VALUES(1,'',0,'2026-03-02 12:00:00.000000',0,0,0,0,1,1,'[86400]','[["ha-correlated-zones", "error", false, 1]]','[[null, "error", false, 1]]');
INSERT INTO "totals" VALUES(1,'',0,'2026-03-03 12:00:00.000000',1,0,0,1,2,0,NULL,'[["ha-correlated-zones", "error", false, 1], ["immutable-field-changed", "error", false, 1], ["ha-correlated-zones", "error", true, 1]]','[[null, "error", false, 2], [null, "error", true, 1]]');
INSERT INTO "totals" VALUES(1,'',0,'2026-03-04 12:00:00.000000',1,0,0,0,1,0,NULL,'[["ha-correlated-zones", "error", false, 1], ["immutable-field-changed", "error", false, 1], ["ha-correlated-zones", "error", true, 1], ["manifest-unreadable", "error", false, 1]]','[[null, "error", false, 3], [null, "error", true, 1]]');
INSERT INTO "totals" VALUES(1,'',0,'2999-01-02 00:00:00.000000',1,0,0,-1,0,0,NULL,'[["ha-correlated-zones", "error", false, 2], ["immutable-field-changed", "error", false, 1], ["manifest-unreadable", "error", false, 1]]','[[null, "error", false, 4]]');
CREATE TABLE violation_versions (
	violation_id INTEGER NOT NULL, 
	from_seq BIGINT NOT NULL, 
	to_seq BIGINT, 
	from_time DATETIME NOT NULL, 
	to_time DATETIME, 
	repo_id INTEGER NOT NULL, 
	unverified BOOLEAN NOT NULL, 
	rule TEXT NOT NULL, 
	severity TEXT NOT NULL, 
	cluster TEXT, 
	namespace TEXT, 
	resource TEXT, 
	finding JSON NOT NULL, 
	CONSTRAINT pk_violation_versions PRIMARY KEY (violation_id, from_seq), 
	CONSTRAINT fk_violation_versions_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE, 
	CONSTRAINT fk_violation_versions_violation_id FOREIGN KEY(violation_id) REFERENCES violations (id) ON DELETE CASCADE
);
INSERT INTO "violation_versions" VALUES(1,1,2,'2026-03-01 12:00:00.000000','2026-03-02 12:00:00.000000',1,0,'ha-correlated-zones','error',NULL,NULL,'deployment/web','{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/web allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "web.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "cluster": null, "unit": "web.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "3d001360281adb3f8785abb74a4a2d28", "waived": false, "related": [{"path": "web.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "web.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "5c9ab262", "768d532a", "8799bf14", "93a5004b", "d8d2aa27", "eca19de8", "f7de35e1"]}');
INSERT INTO "violation_versions" VALUES(2,2,4,'2026-03-02 12:00:00.000000','2026-03-04 12:00:00.000000',1,0,'ha-correlated-zones','error',NULL,NULL,'deployment/cart','{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/cart allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "cart.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "cart", "path": "cart.yaml"}, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "f5705873bbc497b08ebed8c7d9914349", "waived": false, "related": [{"path": "cart.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "cart.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "768d532a", "8799bf14", "8aed778f", "93a5004b", "d8d2aa27", "eca19de8", "fef7e192"]}');
INSERT INTO "violation_versions" VALUES(3,3,NULL,'2026-03-03 12:00:00.000000',NULL,1,0,'immutable-field-changed','error',NULL,NULL,'gcpmanagedmachinepool/pool','{"rule": "immutable-field-changed", "severity": "error", "message": "GCPManagedMachinePool/pool changes the immutable spec.reservationAffinity from {consumeReservationType: NO_RESERVATION} to {consumeReservationType: ANY_RESERVATION}, so the update is refused", "fix": "restore {consumeReservationType: NO_RESERVATION}, and make the change in a new GCPManagedMachinePool with another name", "path": "pool.yaml", "line": 5, "column": 3, "length": 0, "source": "  reservationAffinity: {consumeReservationType: ANY_RESERVATION}", "source_column": 1, "label": "was {consumeReservationType: NO_RESERVATION}", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "roots": [], "subject": "spec.reservationAffinity", "fingerprint": "fe23e7c596e75a90d0eaea6e2e1536e6", "waived": false, "related": []}');
INSERT INTO "violation_versions" VALUES(4,3,NULL,'2026-03-03 12:00:00.000000',NULL,1,0,'ha-correlated-zones','error',NULL,NULL,'deployment/web','{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/web allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "web.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "cluster": null, "unit": "web.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "3d001360281adb3f8785abb74a4a2d28", "waived": false, "related": [{"path": "web.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "web.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "5c9ab262", "768d532a", "8799bf14", "93a5004b", "d8d2aa27", "eca19de8", "f7de35e1"]}');
INSERT INTO "violation_versions" VALUES(2,4,NULL,'2026-03-04 12:00:00.000000',NULL,1,1,'ha-correlated-zones','error',NULL,NULL,'deployment/cart','{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/cart allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "cart.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "cart", "path": "cart.yaml"}, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "f5705873bbc497b08ebed8c7d9914349", "waived": false, "related": [{"path": "cart.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "cart.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "768d532a", "8799bf14", "8aed778f", "93a5004b", "d8d2aa27", "eca19de8", "fef7e192"]}');
INSERT INTO "violation_versions" VALUES(5,4,NULL,'2026-03-04 12:00:00.000000',NULL,1,0,'manifest-unreadable','error',NULL,NULL,NULL,'{"rule": "manifest-unreadable", "severity": "error", "message": "Deployment/cart cannot be applied: two keys stand on one line", "fix": "move the second key to a line of its own, indented two spaces further than the first: `spec:` and under it `a: b`", "path": "cart.yaml", "line": 4, "column": 1, "length": 0, "source": "spec: a: b", "source_column": 1, "label": "", "resource": null, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "Deployment/cart", "fingerprint": "4cced5913bec157589062de78024718e", "waived": false, "related": []}');
CREATE TABLE violations (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	repo_id INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	lifetime INTEGER NOT NULL, 
	unverified BOOLEAN NOT NULL, 
	rule TEXT NOT NULL, 
	severity TEXT NOT NULL, 
	cluster TEXT, 
	namespace TEXT, 
	resource TEXT, 
	finding JSON NOT NULL, 
	opened_seq BIGINT NOT NULL, 
	opened_commit TEXT NOT NULL, 
	opened_time DATETIME NOT NULL, 
	opened_author TEXT, 
	opened_reason TEXT NOT NULL, 
	opened_recorded_at DATETIME NOT NULL, 
	closed_seq BIGINT, 
	closed_commit TEXT, 
	closed_time DATETIME, 
	closed_author TEXT, 
	closed_reason TEXT, 
	closed_recorded_at DATETIME, owner_set TEXT, waived_until DATE, opened_repo TEXT, closed_repo TEXT, origin_id INTEGER, first_id INTEGER, is_handed_over BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT fk_violations_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "violations" VALUES(1,1,'closed',3,0,'ha-correlated-zones','error',NULL,NULL,'deployment/web','{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/web allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "web.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "cluster": null, "unit": "web.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "3d001360281adb3f8785abb74a4a2d28", "waived": false, "related": [{"path": "web.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "web.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "5c9ab262", "768d532a", "8799bf14", "93a5004b", "d8d2aa27", "eca19de8", "f7de35e1"]}',1,'71de45b0544dc26f01c48a1e97db93b34cd8ba4b','2026-03-01 12:00:00.000000','dev <dev@example.com>','baseline','2026-12-31 04:21:02.005585',2,'544d897b4a2889030483ca59e768b9fcf27ca485','2026-03-02 12:00:00.000000','dev <dev@example.com>','fixed','2026-12-31 04:21:02.013231',NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "violations" VALUES(2,1,'open',0,1,'ha-correlated-zones','error',NULL,NULL,'deployment/cart','{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/cart allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "cart.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "cart", "path": "cart.yaml"}, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "f5705873bbc497b08ebed8c7d9914349", "waived": false, "related": [{"path": "cart.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "cart.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "768d532a", "8799bf14", "8aed778f", "93a5004b", "d8d2aa27", "eca19de8", "fef7e192"]}',2,'544d897b4a2889030483ca59e768b9fcf27ca485','2026-03-02 12:00:00.000000','dev <dev@example.com>','introduced','2026-12-31 04:21:02.009903',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "violations" VALUES(3,1,'open',0,0,'immutable-field-changed','error',NULL,NULL,'gcpmanagedmachinepool/pool','{"rule": "immutable-field-changed", "severity": "error", "message": "GCPManagedMachinePool/pool changes the immutable spec.reservationAffinity from {consumeReservationType: NO_RESERVATION} to {consumeReservationType: ANY_RESERVATION}, so the update is refused", "fix": "restore {consumeReservationType: NO_RESERVATION}, and make the change in a new GCPManagedMachinePool with another name", "path": "pool.yaml", "line": 5, "column": 3, "length": 0, "source": "  reservationAffinity: {consumeReservationType: ANY_RESERVATION}", "source_column": 1, "label": "was {consumeReservationType: NO_RESERVATION}", "resource": {"api_version": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "GCPManagedMachinePool", "namespace": null, "name": "pool", "path": "pool.yaml"}, "cluster": null, "unit": "pool.yaml", "roots": [], "subject": "spec.reservationAffinity", "fingerprint": "fe23e7c596e75a90d0eaea6e2e1536e6", "waived": false, "related": []}',3,'fc5faff94183a8be4e156326417ef9bc8f7d5bcd','2026-03-03 12:00:00.000000','dev <dev@example.com>','introduced','2026-12-31 04:21:02.017807',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
INSERT INTO "violations" VALUES(4,1,'open',0,0,'ha-correlated-zones','error',NULL,NULL,'deployment/web','{"rule": "ha-correlated-zones", "severity": "error", "message": "Deployment/web allows us-central1-ai1a and us-central1-a, which are one failure domain: one outage takes every replica", "fix": "replace us-central1-a with us-central1-b, us-central1-c or us-central1-f", "path": "web.yaml", "line": 16, "column": 90, "length": 16, "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "label": "can fail together with us-central1-a", "resource": {"api_version": "apps/v1", "kind": "Deployment", "namespace": null, "name": "web", "path": "web.yaml"}, "cluster": null, "unit": "web.yaml", "roots": [], "subject": "us-central1-a", "fingerprint": "3d001360281adb3f8785abb74a4a2d28", "waived": false, "related": [{"path": "web.yaml", "line": 16, "column": 75, "length": 13, "message": "the same failure domain", "source": "              - {key: topology.kubernetes.io/zone, operator: In, values: [us-central1-a, us-central1-ai1a]}", "source_column": 1, "repo": null}, {"path": "web.yaml", "line": 5, "column": 13, "length": 1, "message": "3 replicas", "source": "  replicas: 3", "source_column": 1, "repo": null}], "despite": ["08e7543a", "154a397e", "2d5bcf46", "35aea87f", "4c096216", "5c9ab262", "768d532a", "8799bf14", "93a5004b", "d8d2aa27", "eca19de8", "f7de35e1"]}',3,'fc5faff94183a8be4e156326417ef9bc8f7d5bcd','2026-03-03 12:00:00.000000','dev <dev@example.com>','introduced','2026-12-31 04:21:02.017828',NULL,NULL,NULL,NULL,NULL,NULL,NULL,'2999-01-01',NULL,NULL,NULL,NULL,0);
INSERT INTO "violations" VALUES(5,1,'open',0,0,'manifest-unreadable','error',NULL,NULL,NULL,'{"rule": "manifest-unreadable", "severity": "error", "message": "Deployment/cart cannot be applied: two keys stand on one line", "fix": "move the second key to a line of its own, indented two spaces further than the first: `spec:` and under it `a: b`", "path": "cart.yaml", "line": 4, "column": 1, "length": 0, "source": "spec: a: b", "source_column": 1, "label": "", "resource": null, "cluster": null, "unit": "cart.yaml", "roots": [], "subject": "Deployment/cart", "fingerprint": "4cced5913bec157589062de78024718e", "waived": false, "related": []}',4,'058d52f161e6b1863fbe5387be97bd7ca11f0039','2026-03-04 12:00:00.000000','dev <dev@example.com>','introduced','2026-12-31 04:21:02.022556',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0);
CREATE TABLE waiver_sets (
	repo_id INTEGER NOT NULL, 
	from_seq BIGINT NOT NULL, 
	from_time DATETIME NOT NULL, 
	waivers JSON NOT NULL, 
	CONSTRAINT pk_waiver_sets PRIMARY KEY (repo_id, from_seq), 
	CONSTRAINT fk_waiver_sets_repo_id FOREIGN KEY(repo_id) REFERENCES repos (id) ON DELETE CASCADE
);
INSERT INTO "waiver_sets" VALUES(1,3,'2026-03-03 12:00:00.000000','[{"rule": "ha-correlated-zones", "reason": "known", "owner": "sre", "expires": "2999-01-01", "resource": "Deployment/web", "path": null, "cluster": null, "origin": ".zonewarden.yaml:1"}]');
CREATE INDEX ix_repos_next_poll_at ON repos (next_poll_at);
CREATE INDEX ix_repos_team ON repos (team);
CREATE INDEX ix_evaluations_commit ON evaluations ("commit");
CREATE INDEX ix_evaluations_repo_id_time ON evaluations (repo_id, time);
CREATE INDEX ix_evaluations_state_repo_id_seq ON evaluations (state, repo_id, seq);
CREATE INDEX ix_jobs_priority_id ON jobs (priority, id);
CREATE INDEX ix_jobs_repo_id ON jobs (repo_id);
CREATE INDEX ix_placements_only_domain_repo_id ON placements (only_domain, repo_id);
CREATE INDEX ix_violations_closing ON violations (closed_time, id, repo_id, closed_reason, opened_time);
CREATE INDEX ix_violations_cluster_closed_time_id ON violations (cluster, closed_time, id);
CREATE INDEX ix_violations_cluster_lifetime_opened_time_id ON violations (cluster, lifetime, opened_time, id);
CREATE INDEX ix_violations_namespace_closed_time_id ON violations (namespace, closed_time, id);
CREATE INDEX ix_violations_namespace_lifetime_opened_time_id ON violations (namespace, lifetime, opened_time, id);
CREATE INDEX ix_violations_opening ON violations (lifetime, opened_time, id, repo_id, rule, cluster, severity, closed_time);
CREATE INDEX ix_violations_repo_id_closed_seq ON violations (repo_id, closed_seq);
CREATE INDEX ix_violations_repo_id_closed_time_id ON violations (repo_id, closed_time, id);
CREATE INDEX ix_violations_repo_id_opened_seq ON violations (repo_id, opened_seq);
CREATE INDEX ix_violations_repo_opening ON violations (repo_id, lifetime, opened_time, id, rule, cluster, severity, closed_time);
CREATE INDEX ix_violations_resource_lifetime_opened_time_id ON violations (resource, lifetime, opened_time, id);
CREATE INDEX ix_violations_rule_closed_time_id ON violations (rule, closed_time, id);
CREATE INDEX ix_violations_rule_lifetime_opened_time_id ON violations (rule, lifetime, opened_time, id);
CREATE INDEX ix_violations_severity_closed_time_id ON violations (severity, closed_time, id);
CREATE INDEX ix_violations_severity_lifetime_opened_time_id ON violations (severity, lifetime, opened_time, id);
CREATE INDEX ix_violation_versions_from_time_severity_repo_id ON violation_versions (from_time, severity, repo_id);
CREATE INDEX ix_violation_versions_repo_id_to_seq ON violation_versions (repo_id, to_seq);
CREATE INDEX ix_violation_versions_to_time_severity_repo_id ON violation_versions (to_time, severity, repo_id);
CREATE TRIGGER fence_repos_insert BEFORE insert ON repos BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_repos_update BEFORE update ON repos BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_repos_delete BEFORE delete ON repos BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_jobs_insert BEFORE insert ON jobs BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_jobs_update BEFORE update ON jobs BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_jobs_delete BEFORE delete ON jobs BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_policies_insert BEFORE insert ON policies BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_policies_update BEFORE update ON policies BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_policies_delete BEFORE delete ON policies BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_processes_insert BEFORE insert ON processes BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_processes_update BEFORE update ON processes BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_processes_delete BEFORE delete ON processes BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_reports_insert BEFORE insert ON reports BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_reports_update BEFORE update ON reports BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_reports_delete BEFORE delete ON reports BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_report_deliveries_insert BEFORE insert ON report_deliveries BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_report_deliveries_update BEFORE update ON report_deliveries BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE TRIGGER fence_report_deliveries_delete BEFORE delete ON report_deliveries BEGIN SELECT needs_a_newer_zonewarden() WHERE 0; END;
CREATE INDEX ix_violations_owned ON violations (owner_set, lifetime, opened_time, id) WHERE owner_set IS NOT NULL;
CREATE INDEX ix_violations_waived ON violations (lifetime, opened_time, id) WHERE waived_until IS NOT NULL;
CREATE INDEX ix_violations_opened_recorded_at ON violations (opened_recorded_at);
CREATE INDEX ix_violations_closed_recorded_at ON violations (closed_recorded_at);
CREATE INDEX ix_totals_owner_is_present_time ON totals (owner, is_present, time);
CREATE INDEX ix_evaluations_handover ON evaluations (handover) WHERE handover IS NOT NULL;
CREATE INDEX ix_violations_origin_id ON violations (origin_id) WHERE origin_id IS NOT NULL;
CREATE INDEX ix_violations_first_id ON violations (first_id) WHERE first_id IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('repos',1);
INSERT INTO "sqlite_sequence" VALUES('jobs',2);
INSERT INTO "sqlite_sequence" VALUES('violations',5);
COMMIT;
