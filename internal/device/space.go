package device

import (
	"fmt"

	"github.com/hsasan/hsasan/internal/cabi"
)

// AddressSpace is a ulimit -v, in bytes, under which a process that has mapped so much can start
// hsasan and a runtime on the mock. cbridge/start.c has the same sum, for when Go cannot start.
func AddressSpace(mapped uint64, cpus, gpus int) uint64 {
	const gibibyte, perFurtherGPU = 1 << 30, 1 << 30
	need := mapped + (cabi.StartSpaceMB+uint64(cpus)*cabi.CPUSpaceMB)<<20 + uint64(max(gpus-1, 0))*perFurtherGPU
	return (need + gibibyte - 1) &^ (gibibyte - 1)
}

// SpaceNotice is empty if the limit is enough. The runtime aborts without a reason when it is not.
func SpaceNotice(limit, need uint64) string {
	if limit >= need {
		return ""
	}
	return fmt.Sprintf("the HSA runtime may run out of address space and abort. Run \"ulimit -v %d\" (%d GiB), "+
		"or more by what the program allocates, with device memory counted twice.", need>>10, need>>30)
}
