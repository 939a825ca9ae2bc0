package api

import "time"

// PoolSpec describes sandboxes to keep ready.
type PoolSpec struct {
	Name    string   `json:"name" doc:"Unique within the tenant: letters, digits, '.', '_' and '-'."`
	Size    int      `json:"size" doc:"How many to keep ready."`
	Min     *int     `json:"min,omitempty" doc:"How many while it is idle; 1 by default."`
	Idle    Duration `json:"idle,omitempty" doc:"It is idle after this long with no claim; 15m by default."`
	Sandbox Spec     `json:"sandbox,omitzero" doc:"What each is like. A claim adds to it."`

	Preload      []string `json:"preload,omitempty" doc:"Modules that each one's Python has imported."`
	Start        []string `json:"start,omitempty" doc:"A command that each runs in the background, as its first job."`
	Ready        []string `json:"ready,omitempty" doc:"A command that succeeds once the first has done its work."`
	ReadyTimeout Duration `json:"ready_timeout,omitempty" doc:"How long that may take; 5m by default."`
	Browser      bool     `json:"browser,omitempty" doc:"Each has its browser open."`
}

// Pool is a [PoolSpec] with its defaults filled in, and how it stands.
type Pool struct {
	PoolSpec
	Waiting   int       `json:"waiting" doc:"Sandboxes that are ready now."`
	Target    int       `json:"target" doc:"Its size, or its min while it is idle."`
	Warm      int64     `json:"warm_claims" doc:"Since the daemon started."`
	Cold      int64     `json:"cold_claims"`
	Problem   string    `json:"problem,omitempty" doc:"Why it is not filling."`
	CreatedAt time.Time `json:"created_at"`
}
