package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
)

// constantsHeader writes each const declaration of a Go file as an enum, which has a tag if the constants have a type.
func constantsHeader(path string) (string, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, nil, 0)
	if err != nil {
		return "", err
	}
	checked, err := new(types.Config).Check(file.Name.Name, positions, []*ast.File{file}, nil)
	if err != nil {
		return "", err
	}
	text := banner("internal/cabi") + "#pragma once\n"
	for _, declaration := range file.Decls {
		if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.CONST {
			text += enum(group, checked.Scope())
		}
	}
	return text, nil
}

func enum(group *ast.GenDecl, scope *types.Scope) string {
	var tag, body string
	for _, spec := range group.Specs {
		for _, name := range spec.(*ast.ValueSpec).Names {
			constant := scope.Lookup(name.Name).(*types.Const)
			if named, ok := constant.Type().(*types.Named); ok {
				tag = "hsasan_" + snakeCase(named.Obj().Name()) + " "
			}
			body += fmt.Sprintf("    HSASAN_%s = %s,\n", strings.ToUpper(snakeCase(name.Name)), constant.Val())
		}
	}
	return fmt.Sprintf("\nenum %s{\n%s};\n", tag, body)
}
