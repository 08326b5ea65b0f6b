package verdict

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/hsasan/hsasan/internal/pattern"
	"github.com/hsasan/hsasan/interposer/internal/diagnose"
	"github.com/hsasan/hsasan/interposer/options"
	"github.com/hsasan/hsasan/interposer/report"
)

// rerun returns the hint that ends the report of an access for which there are only suspects, and otherwise nothing.
func (v *Verdict) rerun(f *diagnose.Finding) string {
	if f.Access == nil && f.Kind != report.WildAccess || f.By.Site != nil || f.By.Launch != nil || f.By.Call.Stack != 0 {
		return ""
	}
	var kernels []string
	for _, suspect := range f.Suspects {
		if suspect.Kernel != nil && !suspect.Kernel.IsHIPs() {
			kernels = append(kernels, suspect.Kernel.DisplayName())
		}
	}
	line, err := os.ReadFile("/proc/self/cmdline")
	if kernels == nil || err != nil {
		return ""
	}
	return "To find the line, run:\n" + commandToFind(*v.Options, kernels, strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00"))
}

// commandToFind keeps the settings that bear on what is found, and asks for every access of some kernels to be checked.
func commandToFind(o options.Options, kernels, program []string) string {
	var patterns []string
	for _, name := range kernels {
		if p := patternFor(name); !slices.Contains(patterns, p) {
			patterns = append(patterns, p)
		}
	}
	if o.Precheck == options.PrecheckAll && o.Kernels == strings.Join(patterns, ",") { // that was inconclusive
		o.Device, o.MockChecks, o.Precheck, o.Kernels = options.DeviceMock, true, options.PrecheckNone, ""
	} else {
		o.Precheck, o.Kernels = options.PrecheckAll, strings.Join(patterns, ",")
	}
	o.LogPath, o.JSON, o.SARIF, o.SourceRoot, o.CheckEveryKernel = "", "", "", "", false

	words, defaults := []string{"hsasan", "run"}, new(options.Default())
	if o.Thorough { // first, and so that the detectors which were turned off again are listed
		words = append(words, "--thorough")
		_ = defaults.Parse("thorough=1") // it is valid
	}
	unset := defaults.All()
	for i, option := range o.All() {
		if value := option.Value.String(); value != unset[i].Value.String() {
			words = append(words, "--"+strings.ReplaceAll(option.Key, "_", "-")+"="+shellWord(value))
		}
	}
	words = append(words, "--")
	for _, argument := range program {
		words = append(words, shellWord(argument))
	}
	return strings.Join(words, " ")
}

// patternFor selects a kernel by its name. A template's arguments are left to a wildcard, as they can run to pages.
func patternFor(kernel string) string {
	name, _, isTemplate := strings.Cut(pattern.WithoutParameters(kernel), "<")
	if isTemplate {
		return "^" + name + "<*>"
	}
	return "^" + name + "$"
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
