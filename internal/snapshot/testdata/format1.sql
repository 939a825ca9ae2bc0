INSERT INTO formats VALUES ('snapshots', 1);
CREATE TABLE snapshots (
	seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, sandbox TEXT NOT NULL,
	name TEXT NOT NULL, automatic INTEGER NOT NULL, record TEXT NOT NULL, UNIQUE (tenant, sandbox, name)
);
CREATE INDEX snapshots_by_age ON snapshots (sandbox, automatic, seq);
INSERT INTO snapshots VALUES (1, '00000000000000a1', 'a', 'box', 'ready', 0, '{
	"id": "00000000000000a1", "name": "ready", "kind": "memory", "automatic": false, "sandbox": "box", "sandbox_name": "dev",
	"step": 3, "image": "host", "tier": "gvisor", "added_bytes": 512, "created_at": "2026-01-02T03:04:05Z",
	"root": {"ref": "host", "digest": "sha256:d", "layers": ["l"], "usr_mask": "m", "programs": "p",
		"user": "user", "uid": 1000, "gid": 1000, "workdir": "/workspace", "env": ["A=b"]},
	"base": {"cow0": ["0100000000000000000000000000000000000000000000000000000000000000"]},
	"upper": {"root": "0200000000000000000000000000000000000000000000000000000000000000"},
	"copies": {"cow0": "/workspace"}, "tenant": "a",
	"memory": "0300000000000000000000000000000000000000000000000000000000000000"
}');
