// Command purity fails if a package that must be pure could give two results for one input.
//
//	go -C tools run ./purity -root .. ./scheduler/internal/engine
//
// It finds what golangci-lint has no rule for: goroutines, channels, clocks and timers, logging,
// and a range over a map. Such a range needs a comment on its line that begins with "any order".
// The imports of those packages are held to a list by depguard.
package main

import (
	"flag"
	"fmt"
	"go/ast"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// impure has, by package, the beginnings of the names of functions that reach outside.
var impure = map[string][]string{
	"time":     {"Now", "Since", "Until", "Sleep", "After", "Tick", "NewTimer", "NewTicker", "LoadLocation"},
	"fmt":      {"Print", "Fprint", "Scan", "Fscan"},
	"log/slog": {"Debug", "Info", "Warn", "Error", "Log", "Default", "SetDefault", "New", "With"},
}

func main() {
	root := flag.String("root", "..", "the root of the module")
	flag.Parse()
	findings, err := check(*root, flag.Args())
	if err != nil {
		findings = append(findings, err.Error())
	}
	for _, finding := range findings {
		fmt.Fprintln(os.Stderr, finding)
	}
	if len(findings) > 0 {
		os.Exit(1)
	}
}

func check(root string, patterns []string) (findings []string, _ error) {
	mode := packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	loaded, err := packages.Load(&packages.Config{Dir: root, Mode: mode}, patterns...)
	if err != nil {
		return nil, err
	}
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			return nil, pkg.Errors[0]
		}
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				if fault := faultOf(pkg, file, node); fault != "" {
					findings = append(findings, fmt.Sprintf("%s: %s in a pure package", pkg.Fset.Position(node.Pos()), fault))
				}
			}
		}
	}
	return findings, nil
}

// faultOf returns "" for a node that is pure.
func faultOf(pkg *packages.Package, file *ast.File, node ast.Node) string {
	switch node := node.(type) {
	case *ast.GoStmt:
		return "a goroutine"
	case *ast.RangeStmt:
		_, isMap := pkg.TypesInfo.TypeOf(node.X).Underlying().(*types.Map)
		if isMap && !allowsAnyOrder(pkg, file, node) {
			return "a range over a map"
		}
	case *ast.SelectorExpr:
		function, isFunction := pkg.TypesInfo.Uses[node.Sel].(*types.Func)
		if isFunction && reachesOutside(function) {
			return function.FullName()
		}
	}
	if expression, ok := node.(ast.Expr); ok && pkg.TypesInfo.TypeOf(expression) != nil {
		if _, isChannel := pkg.TypesInfo.TypeOf(expression).Underlying().(*types.Chan); isChannel {
			return "a channel"
		}
	}
	return ""
}

func reachesOutside(function *types.Func) bool {
	if function.Signature().Recv() != nil {
		return false
	}
	return slices.ContainsFunc(impure[function.Pkg().Path()], func(prefix string) bool { return strings.HasPrefix(function.Name(), prefix) })
}

func allowsAnyOrder(pkg *packages.Package, file *ast.File, loop *ast.RangeStmt) bool {
	line := pkg.Fset.Position(loop.Pos()).Line
	return slices.ContainsFunc(file.Comments, func(comment *ast.CommentGroup) bool {
		return pkg.Fset.Position(comment.Pos()).Line == line && strings.HasPrefix(comment.Text(), "any order")
	})
}
