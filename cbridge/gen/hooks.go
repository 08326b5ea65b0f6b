package main

import (
	"fmt"
	"strings"

	"github.com/hsasan/hsasan/interposer"
)

// hooksHeader lists the hooks for the preprocessor. The exported ones come first.
func hooksHeader(hooks []interposer.Hook) string {
	var ids, exported, internal strings.Builder
	exportedCount := 0
	for id, hook := range hooks {
		list := &internal
		if !hook.Internal {
			list = &exported
			exportedCount++
		}
		fmt.Fprintf(&ids, "    HOOK_%s = %d,\n", hook.Name, id)
		fmt.Fprintf(list, " \\\n    X(%d, %s, %s, %d, %s, %d)", id, hook.Name, hook.Gate, hook.Words, hook.Library(), hook.WaitState)
	}
	return banner("interposer/hooks.go") + fmt.Sprintf(`
enum {
%s    EXPORTED_HOOK_COUNT = %d,
    HOOK_COUNT = %d
};

#define EXPORTED_HOOKS(X)%s

#define ALL_HOOKS(X) EXPORTED_HOOKS(X)%s
`, &ids, exportedCount, len(hooks), &exported, &internal)
}
