package device

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"

	"github.com/hsasan/hsasan/hsabind/codeobject"
	"github.com/hsasan/hsasan/interposer/options"
)

func bundle(targets string) []codeobject.Entry {
	var entries []codeobject.Entry
	for target := range strings.FieldsSeq(targets) {
		entries = append(entries, codeobject.Entry{Path: "app", Bundle: 4096, Target: codeobject.ParseTarget(target)})
	}
	return entries
}

func with(name, value string) func(string) string {
	return func(asked string) string { return map[string]string{name: value}[asked] }
}

func TestChooseMock(t *testing.T) {
	const nodes = "sys/devices/virtual/kfd/kfd/topology/nodes/"
	cpu, gpu := &fstest.MapFile{Data: []byte("0\n")}, &fstest.MapFile{Data: []byte("4711\n")}
	withGPU := fstest.MapFS{"dev/kfd": {}, nodes + "0/gpu_id": cpu, nodes + "1/gpu_id": gpu}
	for name, c := range map[string]struct {
		setting options.Device
		root    fstest.MapFS
		mock    bool
		notice  string
	}{
		"a GPU":                     {options.DeviceAuto, withGPU, false, "^$"},
		"the mock beside a GPU":     {options.DeviceMock, withGPU, true, "^$"},
		"a driver with no GPU":      {options.DeviceAuto, fstest.MapFS{"dev/kfd": {}, nodes + "0/gpu_id": cpu}, true, "no AMD GPU"},
		"a container without one":   {options.DeviceAuto, fstest.MapFS{nodes + "1/gpu_id": gpu}, true, "no AMD GPU"},
		"WSL":                       {options.DeviceAuto, fstest.MapFS{"dev/dxg": {}}, true, "Under WSL .* device=real"},
		"a real GPU under WSL":      {options.DeviceReal, fstest.MapFS{"dev/dxg": {}}, false, "^$"},
		"a real GPU that is absent": {options.DeviceReal, nil, false, "device=real"},
	} {
		mock, notice := ChooseMock(c.setting, c.root)
		assert.Equal(t, c.mock, mock, name)
		assert.Regexp(t, c.notice, notice, name)
	}
}

func TestChooseArch(t *testing.T) {
	for _, c := range []struct {
		setting, program, override, want string
		noticed                          bool
	}{
		{want: "gfx90a"},
		{program: "gfx803 gfx906", want: "gfx906"},
		{setting: "gfx908", program: "gfx906", want: "gfx908"},
		{override: "9.0.8", want: "gfx908"},
		{override: "9.0.10", want: "gfx90a"},
		{program: "gfx906 gfx90a", override: "9.0.6", want: "gfx906"},
		{program: "gfx942", override: "9.0.6", want: "gfx942", noticed: true},
		{program: "gfx803 gfx90a", override: "8.0.3", want: "gfx90a", noticed: true},
		{override: "gfx906", want: "gfx90a", noticed: true},
	} {
		getenv := with("HSA_OVERRIDE_GFX_VERSION", c.override)
		assert.Equal(t, c.want, ChooseArch(c.setting, bundle(c.program), getenv), "%+v", c)
		assert.Equal(t, c.noticed, strings.Contains(OverrideNotice(c.want, getenv), "HSA_OVERRIDE_GFX_VERSION="+c.override), "%+v", c)
	}
}

func TestAdvice(t *testing.T) {
	for _, c := range []struct{ has, xnack, want string }{
		{"gfx803 gfx906", "", "Run with --mock-arch=gfx906 "},
		{"gfx9-4-generic", "", "Run with --mock-arch=gfx942 "},
		{"gfx803", "", "The mock runs "},
		{"", "", "The mock runs "},
		{"gfx90a:xnack+", "", "Run with HSA_XNACK=1"},
		{"gfx90a:xnack-", "1", "Run with HSA_XNACK=0"},
		{"gfx90a", "", "too new"},
	} {
		assert.Contains(t, Advice(bundle(c.has), MockTarget("gfx90a", c.xnack == "1")), c.want, "%+v", c)
	}
}
