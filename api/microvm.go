package api

// MicroVMSetup is the outcome of preparing the microvm tier's kernel.
type MicroVMSetup struct {
	Kernel   string `json:"kernel" doc:"Its release."`
	Emulated bool   `json:"emulated" doc:"The daemon was asked to do without KVM, which leaves no security boundary."`
	Problem  *Lack  `json:"problem,omitempty" doc:"Why the tier still cannot run."`
}
