package target

// Each target is its parent, with what differs.
var (
	gfx900 = &Target{
		Name: "gfx900", Opcodes: "gfx900", Generation: GFX9, Features: XNACK, WaveSize: 64, LDSBytes: 64 << 10, FirstROCm: 5,
		Device: Device{Version: 90000, PCIID: 0x6860, SIMDsPerUnit: 4, WavesPerSIMD: 10, Firmware: 0x81d4},
	}
	gfx906 = gfx900.child("gfx906", 90006, 0x66a1, func(t *Target) { t.Features |= SRAMECC; t.Firmware = 472 })
	gfx908 = gfx906.child("gfx908", 90008, 0x738c, func(t *Target) { t.Firmware = 65 })
	gfx90a = gfx908.child("gfx90a", 90010, 0x740f, func(t *Target) {
		t.Features |= PackedWorkItemIDs | KernargPreload | UnifiedAGPRs | MatrixFlushesHalves
		t.WavesPerSIMD, t.Firmware = 8, 78
	})
	gfx942 = gfx90a.child("gfx942", 90402, 0x74a1, func(t *Target) {
		t.Features = t.Features&^MatrixFlushesHalves | ScopeBits | ScratchVectorBit | MatrixNegation
		t.FirstROCm, t.Firmware = 6, 150
	})
	gfx950 = gfx942.child("gfx950", 90500, 0x75a0, func(t *Target) { t.Features |= OCPFloats; t.LDSBytes = 160 << 10 })

	gfx1030 = &Target{
		Name: "gfx1030", Opcodes: "gfx1030", Generation: GFX10, WaveSize: 32, LDSBytes: 64 << 10, FirstROCm: 5,
		Device: Device{Version: 100300, PCIID: 0x73a3, SIMDsPerUnit: 2, WavesPerSIMD: 16, Firmware: 118},
	}
	gfx1100 = gfx1030.child("gfx1100", 110000, 0x7448, func(t *Target) {
		t.Features |= PackedWorkItemIDs | ScratchVectorBit
		t.Generation, t.FirstROCm, t.Firmware = GFX11, 6, 2450
	})
	gfx1151 = gfx1100.child("gfx1151", 110501, 0x1586, func(*Target) {})
	gfx1201 = gfx1151.child("gfx1201", 120001, 0x7551, func(t *Target) { t.Features |= OCPFloats; t.Generation = GFX12 })
)

var targets = []*Target{
	gfx90a, gfx942, gfx908, gfx906, gfx900, gfx950,
	gfx1030, gfx1030.sibling("gfx1031", 100301, 0x73df), gfx1030.sibling("gfx1032", 100302, 0x73ff),
	gfx1030.sibling("gfx1033", 100303, 0x163f), gfx1030.sibling("gfx1034", 100304, 0x743f),
	gfx1030.sibling("gfx1035", 100305, 0x1681), gfx1030.sibling("gfx1036", 100306, 0x164e),
	gfx1100, gfx1100.sibling("gfx1101", 110001, 0x747e), gfx1100.sibling("gfx1102", 110002, 0x7480), gfx1100.sibling("gfx1103", 110003, 0x15bf),
	gfx1151, gfx1151.sibling("gfx1150", 110500, 0x150e),
	gfx1201, gfx1201.sibling("gfx1200", 120000, 0x7590),
}

// sibling returns a target that runs the same code under another name.
func (t Target) sibling(name string, version, pciID uint64) *Target {
	t.Name, t.Version, t.PCIID = name, version, pciID
	return &t
}

// child returns a target with opcodes of its own.
func (t Target) child(name string, version, pciID uint64, change func(*Target)) *Target {
	t.Name, t.Opcodes, t.Version, t.PCIID = name, name, version, pciID
	change(&t)
	return &t
}
