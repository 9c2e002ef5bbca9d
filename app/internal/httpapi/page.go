package httpapi

import (
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"strings"
	"sync"
)

var (
	//go:embed page/index.html
	markup string
	//go:embed page/style.css
	style string
	//go:embed page/*.js
	modules embed.FS
)

// importMap holds each module as a data URL under its file's name. So the page is one document: it
// takes no further route on a user's mux, and cannot mix the modules of two releases during a rollout.
var importMap = sync.OnceValue(func() string {
	imports := map[string]string{}
	files, _ := modules.ReadDir("page") // embedded files can be read
	for _, file := range files {
		source, _ := modules.ReadFile("page/" + file.Name())
		source = append(source, "//# sourceURL="+file.Name()...) // names it in stack traces
		imports[file.Name()] = "data:text/javascript;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(source)
	}
	encoded, _ := json.Marshal(map[string]any{"imports": imports}) // strings always encode
	return string(encoded)
})

// page serves the status page. Its policy allows its own style, the scripts that have this
// reply's nonce and the modules that those import, and requests to its own origin.
func (a *api) page(w http.ResponseWriter, _ *http.Request) error {
	sheet := strings.ReplaceAll(style, "\r\n", "\n") // a browser hashes a checkout's CRLF as LF
	sheetHash := sha256.Sum256([]byte(sheet))
	nonce := rand.Text()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", strings.Join([]string{
		"default-src 'none'",
		"style-src 'sha256-" + base64.StdEncoding.EncodeToString(sheetHash[:]) + "'",
		"script-src 'nonce-" + nonce + "'",
		"connect-src 'self'", "img-src data:", "base-uri 'none'", "form-action 'none'", "require-trusted-types-for 'script'",
	}, "; "))
	document := strings.NewReplacer(
		"/* style.css */", sheet, "{{imports}}", importMap(), "{{nonce}}", nonce,
		"{{main role}}", html.EscapeString(a.Roles[0].Elector.Role()),
	).Replace(markup)
	_, _ = io.WriteString(w, document) // the client has gone
	return nil
}
