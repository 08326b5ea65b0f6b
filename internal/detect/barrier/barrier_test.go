package barrier_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hsasan/hsasan/internal/detect"
	"github.com/hsasan/hsasan/internal/detect/barrier"
	"github.com/hsasan/hsasan/internal/gpuevent"
	kt "github.com/hsasan/hsasan/internal/kerneltest"
	"github.com/hsasan/hsasan/mock/isa"
)

func summary(f detect.Finding) string {
	other := "barrier"
	if f.Related[0].Access != nil {
		other = "access"
	}
	return fmt.Sprintf("workgroup %d: barrier %d, %s %d", f.Workgroup[0], f.WorkItem[0], other, f.Related[0].WorkItem[0])
}

func TestDivergentBarriersAndLegalOnes(t *testing.T) {
	bugs := map[string]string{
		"bug_two_barriers":         `workgroup 1: barrier 128, barrier 0`,
		"bug_uneven_loop":          `workgroup 0: barrier 64, barrier 0`,
		"bug_some_lanes":           `workgroup 0: barrier 1, access 0`,
		"bug_both_arms":            `workgroup 0: barrier (0, access 1|1, access 0)`,
		"bug_only_the_others_read": `workgroup 0: barrier 1, access 0`,
	}
	source := kt.Source(t, "barriers.hip")
	for _, build := range []kt.Build{
		{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O0"},
		{Compiler: kt.Clang15, Arch: isa.GFX90A, Flags: "-O2"},
		{Compiler: kt.Clang19, Arch: isa.GFX942, Flags: "-O2"},
	} {
		t.Run(build.String(), func(t *testing.T) {
			kt.ForEachEngine(t, func(t *testing.T, device *kt.Device) {
				module, out := device.Load(build.Arch, build.Compile(t, source)), device.Allocate(4096)
				for _, match := range regexp.MustCompile(`(?m)^CASE\((\w+)\)`).FindAllStringSubmatch(source, -1) {
					var found []string
					name := match[1]
					d := module.Dispatch(name, kt.Linear(612, 256), out, uint32(256))
					d.Tools = []gpuevent.Tool{barrier.New(func(f detect.Finding) {
						assert.NotEqual(t, f.Site, f.Related[0].Site, name)
						found = append(found, summary(f))
					})}
					require.NoError(t, device.Execute(d), name)
					if want, isBug := bugs[name]; !isBug {
						assert.Empty(t, found, name)
					} else if assert.Len(t, found, 1, name) {
						assert.Regexp(t, "^"+want+"$", found[0], name)
					}
				}
			})
		})
	}
}
