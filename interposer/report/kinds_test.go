package report

import (
	"go/ast"
	"go/parser"
	"go/token"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryKindIsListedAndInTheManual(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "kinds.go", nil, 0)
	require.NoError(t, err)
	constants := 0
	for _, declaration := range file.Decls {
		if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.CONST {
			constants += len(group.Specs)
		}
	}
	assert.Len(t, kindNames(), constants)
	manual := read(t, "../../docs/reports.md")
	for _, kind := range kindNames() {
		assert.Regexp(t, "(?m)^\\| [^|]*[`-]"+kind+"`", manual, "want a row for %s", kind)
	}
}
