package project

import (
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"
)

// pkg.go.dev shows an Example as a whole program only if its file declares all that it uses.
func TestEveryExampleCanBePasted(t *testing.T) {
	found := 0
	for name, files := range list(t, "XTestGoFiles") {
		if !isPublic(name) {
			continue
		}
		for _, file := range files {
			path := filepath.Join(name, file)
			parsed, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, parser.ParseComments)
			if err != nil {
				t.Fatal(err)
			}
			for _, example := range doc.Examples(parsed) {
				found++
				if example.Play == nil {
					t.Errorf("%s: Example%s uses a name from another file", path, example.Name)
					continue
				}
				for _, imported := range parsed.Imports {
					if strings.Contains(imported.Path.Value, "/internal/") {
						t.Errorf("%s: Example%s imports %s", path, example.Name, imported.Path.Value)
					}
				}
			}
		}
	}
	if found == 0 {
		t.Error("there is no Example")
	}
}
