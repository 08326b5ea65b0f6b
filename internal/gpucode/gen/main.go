// Gen compiles each NAME.hip that it is given into zz_NAME.zip, which has a code object for each architecture.
// The archive's comment is the hash of the source, by which a test knows that it is current.
package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/hsasan/hsasan/internal/target"
)

const (
	compiler = "clang-22"
	// Version 4 is the one that every ROCm from 5 on loads.
	flags = "-x hip --cuda-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -mcode-object-version=4 -fuse-cuid=none " +
		"-O2 -gline-tables-only -fdebug-compilation-dir=hsasan -Wall -Wextra -Werror -c -o -"
)

func main() {
	for _, name := range os.Args[1:] {
		if err := generate(name); err != nil {
			log.Fatal(err)
		}
	}
}

func generate(name string) error {
	source, err := os.ReadFile(name + ".hip")
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	files := zip.NewWriter(&archive)
	for _, arch := range target.Names() {
		file, err := files.Create(arch)
		if err != nil {
			return err
		}
		compile := exec.Command(compiler, append(strings.Fields(flags), "--offload-arch="+arch, name+".hip")...)
		compile.Stdout, compile.Stderr = file, os.Stderr
		if err := compile.Run(); err != nil {
			return fmt.Errorf("%s for %s: %w", name, arch, err)
		}
	}
	if err := files.SetComment(fmt.Sprintf("%x", sha256.Sum256(source))); err != nil {
		return err
	}
	if err := files.Close(); err != nil {
		return err
	}
	return os.WriteFile("zz_"+name+".zip", archive.Bytes(), 0o644)
}
