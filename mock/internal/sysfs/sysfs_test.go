package sysfs

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPathsResolveAsInTheKernel(t *testing.T) {
	var tree Node
	tree.Add("/devices/gpu", Files{"vendor": 7, "drm/card/device": Link("/devices/gpu"), "drm/render": Directory{}})
	tree.Add("/class", Files{"card": Link("/devices/gpu/drm/card"), "loop": Link("/class/loop")})

	for path, text := range map[string]string{
		"/devices/gpu/vendor":          "7\n",
		"//class/./card/device/vendor": "7\n",
		"/class/card/../":              "card\nrender\n",
		"/../class":                    "card\nloop\n",
		"/devices/gpu/drm/render":      "",
	} {
		node := tree.Find(path, true)
		require.NotNil(t, node, path)
		assert.Equal(t, text, node.Text(), path)
	}
	for _, path := range []string{"/class/none", "/class/loop", "/devices/gpu/vendor/", "/devices/gpu/vendor/.."} {
		assert.Nil(t, tree.Find(path, true), path)
	}
	assert.Equal(t, fs.ModeDir, tree.Find("/class/card", true).Mode())
	assert.Equal(t, fs.ModeDir, tree.Find("/class/card/", false).Mode())
	assert.Equal(t, fs.ModeSymlink, tree.Find("/class/card", false).Mode())
	assert.Equal(t, "/devices/gpu", tree.Find("/class/card/device", false).Text())
}
