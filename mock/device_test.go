package mock

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/hsasan/hsasan/mock/compute"
	"github.com/hsasan/hsasan/mock/isa"
	"github.com/hsasan/hsasan/mock/kfd"
)

func (r *rig) reaches(gpu int, addr compute.Address) bool {
	_, ok := r.gpus[gpu].pages.Lookup(addr)
	return ok
}

func TestConfigIsChecked(t *testing.T) {
	for _, arch := range isa.Archs() {
		_, err := New(Config{Arch: arch, GPUs: MaxGPUs})
		assert.NoError(t, err)
	}
	for message, config := range map[string]Config{
		"gfx1010": {Arch: "gfx1010"}, "not 9": {GPUs: 9}, "not -1": {GPUs: -1}, "at least": {MemoryBytes: 5000},
	} {
		_, err := New(config)
		assert.ErrorContains(t, err, message)
	}
}

func TestTopologyHasOnlyItsOwnFiles(t *testing.T) {
	r := newRig(t, Config{GPUs: 2, Arch: isa.GFX908})
	text, ok := r.ReadFile(TopologyPath + "nodes/2/properties")
	assert.True(t, ok)
	assert.Contains(t, text, "gfx_target_version 90008\n")
	for _, name := range []string{"nodes/3/gpu_id", "nodes/-1/gpu_id", "nodes/1/", "nodes/0/io_links/0/properties", ""} {
		_, ok := r.ReadFile(TopologyPath + name)
		assert.False(t, ok, name)
	}
}

func TestEachGPUHasItsOwnMemory(t *testing.T) {
	r := newRig(t, Config{GPUs: 2, MemoryBytes: MinMemoryBytes})
	all := func(gpu int) *kfd.AllocMemoryOfGPUArgs {
		return &kfd.AllocMemoryOfGPUArgs{Size: MinMemoryBytes, GPUID: r.gpus[gpu].id, Flags: kfd.AllocVRAM}
	}
	handle := must(r, kfd.AllocMemoryOfGPU, all(0)).Handle
	assert.Zero(t, must(r, kfd.AvailableMemory, &kfd.GetAvailableMemoryArgs{GPUID: firstGPUID}).Available)
	assert.Equal(t, unix.ENOMEM, try(r, kfd.AllocMemoryOfGPU, all(0)))
	must(r, kfd.AllocMemoryOfGPU, all(1))
	must(r, kfd.FreeMemoryOfGPU, &kfd.FreeMemoryOfGPUArgs{Handle: handle})
	assert.Equal(t, unix.EINVAL, try(r, kfd.FreeMemoryOfGPU, &kfd.FreeMemoryOfGPUArgs{Handle: handle}))
	must(r, kfd.AllocMemoryOfGPU, all(0))
	assert.Equal(t, uint64(7), r.DriverCalls())
}

func TestPeersReachABufferOnlyWhileItIsMappedToThem(t *testing.T) {
	r := newRig(t, Config{GPUs: 2})
	handle, addr := r.newBuffer(kfd.AllocVRAM, 0)
	reach := func() []bool { return []bool{r.reaches(0, addr), r.reaches(1, addr)} }
	assert.Equal(t, []bool{true, false}, reach())
	must(r, kfd.MapMemoryToGPU, r.mapArgs(handle, 1))
	must(r, kfd.UnmapMemoryFromGPU, r.mapArgs(handle, 0))
	assert.Equal(t, []bool{false, true}, reach())
	must(r, kfd.FreeMemoryOfGPU, &kfd.FreeMemoryOfGPUArgs{Handle: handle})
	assert.Equal(t, []bool{false, false}, reach())
}

func TestBadAllocationsAreRefused(t *testing.T) {
	r := newRig(t, Config{})
	for _, c := range []struct {
		args kfd.AllocMemoryOfGPUArgs
		want unix.Errno
	}{
		{kfd.AllocMemoryOfGPUArgs{Size: 1}, unix.EINVAL},
		{kfd.AllocMemoryOfGPUArgs{GPUID: firstGPUID}, unix.EINVAL},
		{kfd.AllocMemoryOfGPUArgs{GPUID: firstGPUID, Size: ^uint64(0)}, unix.EINVAL},
		{kfd.AllocMemoryOfGPUArgs{GPUID: firstGPUID, Size: 1, Flags: kfd.AllocUserptr, MmapOffset: 4096}, unix.EFAULT},
	} {
		assert.Equal(t, c.want, try(r, kfd.AllocMemoryOfGPU, &c.args))
	}
}

func TestPartOfAnImportCanBeMapped(t *testing.T) {
	r := newRig(t, Config{LargeBAR: true})
	original := must(r, kfd.AllocMemoryOfGPU, &kfd.AllocMemoryOfGPUArgs{Size: 8192, GPUID: firstGPUID, Flags: kfd.AllocVRAM})
	fd := int(must(r, kfd.ExportDmabuf, &kfd.ExportDmabufArgs{Handle: original.Handle}).DmabufFD)
	defer unix.Close(fd)
	handle, _, errno := r.ImportBuffer(0, fd)
	require.Zero(t, errno)
	view, errno := r.MapForCPU(original.Handle)
	require.Zero(t, errno)
	*at[byte](view + 4096) = 5

	assert.Equal(t, unix.EINVAL, r.ChangeMapping(handle, kfd.VAOpMap, 1<<30, 4096, 8192))
	require.Zero(t, r.ChangeMapping(handle, kfd.VAOpMap, 1<<30, 4096, 4096))
	seen, err := object[byte](r.gpus[0], 1<<30, true)
	require.NoError(t, err)
	assert.Equal(t, byte(5), *seen)
	assert.Zero(t, r.ChangeMapping(handle, kfd.VAOpUnmap, 1<<30, 0, 4096))
	assert.False(t, r.reaches(0, 1<<30))
}

func TestXNACKReachesHostButNotDeviceMemory(t *testing.T) {
	r := newRig(t, Config{LargeBAR: true})
	_, host := outside[byte](r)
	handle, _ := r.newBuffer(kfd.AllocVRAM, 0)
	view, _ := r.MapForCPU(handle)
	assert.False(t, r.reaches(0, compute.Address(host)))
	must(r, kfd.SetXNACKMode, &kfd.SetXNACKModeArgs{XNACKEnabled: 1})
	assert.Equal(t, int32(1), must(r, kfd.SetXNACKMode, &kfd.SetXNACKModeArgs{XNACKEnabled: -1}).XNACKEnabled)
	assert.True(t, r.reaches(0, compute.Address(host)))
	assert.False(t, r.reaches(0, compute.Address(view)))
}

func TestSVMQueriesAnswerForTheWholeRange(t *testing.T) {
	r := newRig(t, Config{})
	r.Open(Runtime{KnowsArch: true, WantsXNACK: true})
	pages, err := unix.MmapPtr(-1, 0, nil, 2*kfd.PageSize, unix.PROT_READ, unix.MAP_ANONYMOUS|unix.MAP_PRIVATE)
	require.NoError(t, err)
	type attributes = [3]kfd.SVMAttribute
	type request struct {
		kfd.SVMArgs
		list attributes
	}
	svm := func(op uint32, count uint64, list attributes) attributes {
		args := kfd.SVMArgs{StartAddr: uint64(uintptr(pages)), Size: count * kfd.PageSize, Op: op, Nattr: 3}
		return must(r, kfd.SVM, &request{args, list}).list
	}
	const readMostly, usual, gpu = 0x20, kfd.SVMFlagHostAccess | kfd.SVMFlagCoherent, uint32(firstGPUID)
	state := func(location, flags uint32, access kfd.SVMAttrType) attributes {
		return attributes{{Type: kfd.SVMAttrPreferredLoc, Value: location}, {Type: kfd.SVMAttrSetFlags, Value: flags}, {Type: access, Value: gpu}}
	}
	question := state(0, 0, kfd.SVMAttrAccess)
	svm(kfd.SVMOpSetAttr, 1, state(gpu, readMostly, kfd.SVMAttrAccessInPlace))
	assert.Equal(t, state(gpu, usual|readMostly, kfd.SVMAttrAccessInPlace), svm(kfd.SVMOpGetAttr, 1, question))
	assert.Equal(t, state(kfd.SVMLocationUndefined, usual, kfd.SVMAttrNoAccess), svm(kfd.SVMOpGetAttr, 2, question))
}
