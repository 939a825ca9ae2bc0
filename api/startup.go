package api

// Startup says where the time of a create went. Work that overlaps counts for
// what the create was waiting on, so the parts add up to the whole.
type Startup struct {
	AllocationMS float64 `json:"allocation_ms" doc:"Checks, the wait for a turn, the cgroup and the record."`
	FilesystemMS float64 `json:"filesystem_ms" doc:"The image, overlays and mounts."`
	RuntimeMS    float64 `json:"runtime_ms" doc:"Namespaces, gVisor's kernel, the guest and any desktop."`
	NetworkMS    float64 `json:"network_ms" doc:"The capture of traffic, the gateway and published ports."`
	WarmUpMS     float64 `json:"warm_up_ms" doc:"Of a claim: what its pool had not done ahead."`
}
