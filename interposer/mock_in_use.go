package interposer

// mockInUse ends a run whose runtime has found a GPU without the mock, as ROCr for WSL does. Nothing would check its kernels.
type mockInUse struct{ s *Sanitizer }

// Loaded implements observe.Loads.
func (m mockInUse) Loaded() {
	if m.s.DriverCalls != nil && m.s.DriverCalls() == 0 {
		m.s.Fail(ExitUnsupported, "this HSA runtime does not use /dev/kfd, so the mock cannot stand in for its GPU. "+
			"That is so under WSL; run with device=real there.")
	}
}
