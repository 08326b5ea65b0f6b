// Package sysfs is a read-only tree of files and symbolic links in memory, as the kernel's sysfs is.
package sysfs

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// maxLinks is how many links one path may lead through, as in Linux.
const maxLinks = 40

// Files gives the files under a directory their content, by relative path. A content is a Link, a Directory,
// a func() string that is called at each read, or any other value, which is printed on a line.
type Files map[string]any

// Link is the content of a symbolic link: the absolute path that it leads to.
type Link string

// Directory is the content of a directory that is there even if it is empty.
type Directory struct{}

// Node is a file, link or directory. The zero value is an empty tree. Reads may run together, but not with Add.
type Node struct {
	content  any // nil for a directory
	children map[string]*Node
}

// Add puts files under a directory, and makes the directories on their way.
func (n *Node) Add(directory string, files Files) {
	for name, content := range files {
		node := n
		for part := range strings.SplitSeq(strings.Trim(path.Join(directory, name), "/"), "/") {
			node = node.child(part)
		}
		if _, isDirectory := content.(Directory); !isDirectory {
			node.content = content
		}
	}
}

func (n *Node) child(name string) *Node {
	if n.children == nil {
		n.children = map[string]*Node{}
	}
	if n.children[name] == nil {
		n.children[name] = &Node{}
	}
	return n.children[name]
}

// Find returns what an absolute path names, or nil. With follow, that is never a link.
func (n *Node) Find(name string, follow bool) *Node {
	trail, rest := []*Node{n}, strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		part, here := rest[0], trail[len(trail)-1]
		rest = rest[1:]
		switch next := here.children[part]; {
		case !here.Mode().IsDir():
			return nil
		case part == "" || part == ".":
		case part == "..":
			trail = trail[:max(1, len(trail)-1)]
		case next == nil || links > maxLinks:
			return nil
		case next.Mode() == fs.ModeSymlink && (follow || len(rest) > 0):
			trail, rest = trail[:1], append(strings.Split(next.Text(), "/"), rest...)
			links++
		default:
			trail = append(trail, next)
		}
	}
	return trail[len(trail)-1]
}

// Mode is fs.ModeDir, fs.ModeSymlink, or zero for a file.
func (n *Node) Mode() fs.FileMode {
	switch n.content.(type) {
	case nil:
		return fs.ModeDir
	case Link:
		return fs.ModeSymlink
	default:
		return 0
	}
}

// Text is a file's content, a link's target, or a directory's names, sorted and a line each.
func (n *Node) Text() string {
	switch content := n.content.(type) {
	case nil:
		var names strings.Builder
		for _, name := range slices.Sorted(maps.Keys(n.children)) {
			names.WriteString(name + "\n")
		}
		return names.String()
	case Link:
		return string(content)
	case func() string:
		return content()
	default:
		return strings.TrimSuffix(fmt.Sprint(content), "\n") + "\n"
	}
}
