package hsabind

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func fakeTable(major uint32, entries int) *TableVersion {
	table := &struct {
		TableVersion
		entries [200]Func
	}{TableVersion: TableVersion{Major: major, Size: uint32(16 + 8*entries)}}
	for i := range table.entries {
		table.entries[i] = Func(i)
	}
	return &table.TableVersion
}

func TestSlotsFollowTheTablesSize(t *testing.T) {
	for _, c := range []struct {
		major      uint32
		entries    int
		create     Func
		hasAligned bool
	}{{1, 48, 35, false}, {1, 55, 37, false}, {2, 67, 37, false}, {2, 71, 37, true}, {2, 90, 37, true}} {
		slots, err := (&APITable{Core: fakeTable(c.major, 125), AMD: fakeTable(c.major, c.entries)}).Slots()
		require.NoError(t, err)
		require.Equal(t, c.create, *slots["hsa_amd_queue_intercept_create"])
		require.Equal(t, c.hasAligned, slots["hsa_amd_vmem_address_reserve_align"] != nil)
	}
}

func TestUnknownTablesAreRefused(t *testing.T) {
	for _, table := range []APITable{
		{Version: TableVersion{Major: 4}},
		{Core: fakeTable(3, 125), AMD: fakeTable(2, 71)},
		{Core: fakeTable(2, 125), AMD: fakeTable(3, 71)},
		{Core: fakeTable(2, 60), AMD: fakeTable(2, 71)},
		{Core: fakeTable(2, 125), AMD: fakeTable(2, 0)},
	} {
		slots, err := table.Slots()
		require.ErrorContains(t, err, "unknown version")
		require.Empty(t, slots)
	}
}
